//! Who is calling, and what they may see.

use tonic::{
    Request,
    metadata::{MetadataMap, MetadataValue},
};

const CLIENT_HEADER: &str = "dossier-client-bin";
const SOURCES_HEADER: &str = "dossier-sources-bin";

/// The caller of an RPC. The authentication layer puts one in each request's extensions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The name of the credential that was checked.
    pub identity: String,
    /// The name that the client gave itself, which nothing checks.
    pub client: String,
    /// The only sources that the caller wants to see. Empty means all.
    pub sources: Vec<String>,
}

impl Caller {
    /// The caller of `request`: its checked identity, and what it says of itself.
    pub fn of<T>(request: &Request<T>) -> Self {
        let header = |name| {
            let bytes = request.metadata().get_bin(name).and_then(|value| value.to_bytes().ok());
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        let checked = request.extensions().get::<Self>();
        Self {
            identity: checked.map(|caller| caller.identity.clone()).unwrap_or_default(),
            client: header(CLIENT_HEADER).chars().filter(|c| !c.is_control()).take(200).collect(),
            sources: header(SOURCES_HEADER).split_terminator(',').map(str::to_owned).collect(),
        }
    }

    /// Writes what a client may say of itself into the headers of a call.
    pub fn introduce(&self, metadata: &mut MetadataMap) {
        let sources = self.sources.join(",");
        for (name, value) in [(CLIENT_HEADER, &self.client), (SOURCES_HEADER, &sources)] {
            if !value.is_empty() {
                metadata.insert_bin(name, MetadataValue::from_bytes(value.as_bytes()));
            }
        }
    }

    pub fn may_see(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|allowed| allowed == source)
    }
}
