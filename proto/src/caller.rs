//! Who is calling, what they may do, and what they may see.

use tonic::{
    Request,
    metadata::{MetadataMap, MetadataValue},
};

use crate::{Error, ErrorKind, Result, Scope};

const CLIENT_HEADER: &str = "dossier-client-bin";
const SOURCES_HEADER: &str = "dossier-sources-bin";
const IDENTITY_HEADER: &str = "dossier-identity-bin";
const SCOPES_HEADER: &str = "dossier-scopes-bin";

/// The caller of an RPC. The authentication layer puts one in each request's extensions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The name of the credential that was checked.
    pub identity: String,
    /// What that credential allows. `None` for a call from inside the process.
    pub scopes: Option<Vec<Scope>>,
    /// The name that the client gave itself, which nothing checks.
    pub client: String,
    /// The only sources that the caller wants to see. Empty means all.
    pub sources: Vec<String>,
}

impl Caller {
    pub fn checked(identity: impl Into<String>, scopes: impl IntoIterator<Item = Scope>) -> Self {
        let scopes = Some(scopes.into_iter().collect());
        Self { identity: identity.into(), scopes, ..Self::default() }
    }

    /// The caller of `request`: its checked identity, and what it says of itself.
    pub fn of<T>(request: &Request<T>) -> Self {
        let header = |name| text(request.metadata(), name).unwrap_or_default();
        Self {
            client: header(CLIENT_HEADER).chars().filter(|c| !c.is_control()).take(200).collect(),
            sources: header(SOURCES_HEADER).split_terminator(',').map(str::to_owned).collect(),
            ..request.extensions().get::<Self>().cloned().unwrap_or_default()
        }
    }

    /// Writes this caller into the headers of a call. One that was checked is passed on by name,
    /// which the next server believes only of a credential with the scope `service`.
    pub fn introduce(&self, metadata: &mut MetadataMap) {
        let scopes: Vec<&str> = self.scopes.iter().flatten().map(|scope| scope.name()).collect();
        let headers = [
            (CLIENT_HEADER, &self.client),
            (SOURCES_HEADER, &self.sources.join(",")),
            (IDENTITY_HEADER, &self.identity),
            (SCOPES_HEADER, &scopes.join(",")),
        ];
        for (name, value) in headers.into_iter().filter(|(_, value)| !value.is_empty()) {
            metadata.insert_bin(name, MetadataValue::from_bytes(value.as_bytes()));
        }
    }

    /// The caller that this credential says it speaks for, or itself if it names none.
    pub fn on_behalf(self, metadata: &MetadataMap) -> Result<Self> {
        let Some(identity) = text(metadata, IDENTITY_HEADER) else { return Ok(self) };
        self.require(&[Scope::Service]).map_err(|it| it.context("Cannot call for someone else"))?;
        let named = text(metadata, SCOPES_HEADER).unwrap_or_default();
        let is_named = |scope: &Scope| named.split(',').any(|name| name == scope.name());
        Ok(Self::checked(identity, Scope::OF_USERS.into_iter().filter(is_named)))
    }

    pub fn may(&self, wanted: Scope) -> bool {
        self.scopes.as_ref().is_none_or(|held| held.iter().any(|scope| scope.includes(wanted)))
    }

    /// Refuses a caller that has none of these scopes.
    pub fn require(&self, any_of: &[Scope]) -> Result<()> {
        if any_of.iter().any(|&scope| self.may(scope)) {
            return Ok(());
        }
        let names = any_of.iter().map(|scope| scope.name()).collect::<Vec<_>>().join(" or ");
        let message = format!("'{}' lacks the scope {names}", self.identity);
        Err(Error::new(ErrorKind::PermissionDenied, message)
            .hint(format!("Ask whoever runs this server for a token with the scope {names}")))
    }

    pub fn may_see(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|allowed| allowed == source)
    }
}

fn text(metadata: &MetadataMap, name: &str) -> Option<String> {
    let bytes = metadata.get_bin(name)?.to_bytes().unwrap_or_default();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
