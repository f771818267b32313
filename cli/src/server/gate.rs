//! From a request's credentials to its caller.

use std::sync::atomic::{AtomicU64, Ordering};

use dossier_proto::{Caller, Error, ErrorKind, Result, Scope};
use http::{HeaderMap, header::AUTHORIZATION};
use tonic::metadata::MetadataMap;

use super::{ServeSettings, oidc::Oidc};

/// The name that history records for whoever holds the server's own token.
const OWNER: &str = "owner";
const MIN_SECRET_CHARS: usize = 16;

/// Admits the callers that have a credential, and counts them.
pub struct Gate {
    /// Hashes are of one length, and compare in constant time.
    pub tokens: Vec<(blake3::Hash, Caller)>,
    pub oidc: Option<Oidc>,
    admitted: AtomicU64,
}

impl Gate {
    pub fn new(own_token: &str, settings: &ServeSettings) -> Result<Self> {
        let mut tokens = Vec::new();
        let entries = settings.tokens.iter().flat_map(|list| list.split_whitespace());
        for (number, entry) in (1..).zip(entries) {
            let faulty = |error: Error| error.context(format!("Entry {number} of DOSSIER_TOKENS"));
            let (hash, caller) = named_token(entry).map_err(faulty)?;
            if tokens.iter().any(|(other, _)| *other == hash) {
                let error = Error::invalid("its secret is also an earlier entry's");
                return Err(faulty(error.hint("Give each token a secret of its own")));
            }
            tokens.push((hash, caller));
        }
        tokens.push((blake3::hash(own_token.as_bytes()), Caller::checked(OWNER, Scope::ALL)));
        Ok(Self { tokens, oidc: Oidc::new(settings)?, admitted: 0.into() })
    }

    pub fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::Relaxed)
    }

    pub fn count(&self) {
        self.admitted.fetch_add(1, Ordering::Relaxed);
    }

    pub async fn admit(&self, headers: &HeaderMap) -> Result<Caller> {
        let caller = self.identify(bearer(headers).unwrap_or_default()).await?;
        self.count();
        caller.on_behalf(&MetadataMap::from_headers(headers.clone()))
    }

    pub async fn identify(&self, token: &str) -> Result<Caller> {
        let hash = blake3::hash(token.as_bytes());
        match (self.tokens.iter().find(|(known, _)| *known == hash), &self.oidc) {
            (Some((_, caller)), _) if !token.is_empty() => Ok(caller.clone()),
            (None, Some(oidc)) if token.contains('.') => oidc.identify(token).await,
            _ => Err(Error::new(ErrorKind::Unauthenticated, "The bearer token is missing or wrong")
                .hint("Send `Authorization: Bearer TOKEN`, with the server's DOSSIER_TOKEN or the file `token` in its data directory")),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// No error repeats any of the entry, as a mistyped one can have its secret anywhere.
fn named_token(entry: &str) -> Result<(blake3::Hash, Caller)> {
    let invalid = |fault: &str| {
        Error::invalid(fault).hint("Write it as NAME:SCOPE+SCOPE:SECRET, such as ci:ingest:…")
    };
    let [name, scopes, secret] = entry.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err(invalid("it does not have three parts"));
    };
    if name.is_empty() || name == OWNER {
        return Err(invalid("its name is empty, or the reserved 'owner'"));
    }
    if secret.len() < MIN_SECRET_CHARS || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid(&format!(
            "its secret is not {MIN_SECRET_CHARS} or more ASCII characters"
        )));
    }
    let scopes = scopes.split_terminator('+').map(str::parse).collect::<Result<Vec<Scope>>>();
    let names = Scope::ALL.map(Scope::name).join(", ");
    let scopes = scopes.map_err(|_| invalid(&format!("a scope is not one of {names}")))?;
    Ok((blake3::hash(secret.as_bytes()), Caller::checked(name, scopes)))
}
