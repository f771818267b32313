//! Accepting the JWTs of an OpenID Connect issuer, as an OAuth resource server.

use std::time::{Duration, Instant};

use axum::{Router, routing::get};
use dossier_proto::{Caller, Error, ErrorKind, Result, Scope};
use http::header::CONTENT_TYPE;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, RwLock};
use url::Url;

use super::ServeSettings;

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// Leads the name of a scope in a JWT.
const SCOPE_PREFIX: &str = "dossier:";
/// A key that the issuer withdraws is refused within this time.
const KEYS_KEPT: Duration = Duration::from_secs(600);
/// Tokens that name unknown keys cannot make the server ask the issuer more often than this.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Oidc {
    issuer: String,
    audience: String,
    resource: Option<Url>,
    client: reqwest::Client,
    keys: RwLock<Keys>,
    /// When the issuer was last asked, and how that went.
    last_fetch: Mutex<Option<(Instant, Result<()>)>>,
}

#[derive(Default)]
struct Keys {
    by_id: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Option<Instant>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    /// Issuers give the scopes under either name, as a list or with spaces between.
    #[serde(default)]
    scope: Value,
    #[serde(default)]
    scp: Value,
}

impl Oidc {
    pub fn new(settings: &ServeSettings) -> Result<Option<Self>> {
        let Some(issuer) = settings.oidc_issuer.clone() else { return Ok(None) };
        check_secure(&issuer)?;
        let resource = settings.public_url()?;
        let audience = settings.oidc_audience.clone().or(settings.public_url.clone());
        let audience = audience.ok_or_else(|| {
            Error::invalid(
                "An OIDC issuer needs an audience, or its tokens for any service would do",
            )
            .hint("Set DOSSIER_PUBLIC_URL or DOSSIER_OIDC_AUDIENCE")
        })?;
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT);
        let client = client.https_only(issuer.starts_with("https:")).build()?;
        let (keys, last_fetch) = Default::default();
        Ok(Some(Self { issuer, audience, resource, client, keys, last_fetch }))
    }

    pub async fn identify(&self, token: &str) -> Result<Caller> {
        let header = jsonwebtoken::decode_header(token).map_err(refused)?;
        let key = self.key(&header.kid).await?;
        // The key decides the kind of signature, never the token.
        let mut validation = Validation::new_for_family(key.family());
        validation.validate_nbf = true;
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        let claims =
            jsonwebtoken::decode::<Claims>(token, &key, &validation).map_err(refused)?.claims;

        let lists = [&claims.scope, &claims.scp].into_iter().flat_map(|claim| match claim {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        });
        let names: Vec<&str> = (lists.filter_map(Value::as_str).flat_map(str::split_whitespace))
            .filter_map(|name| name.strip_prefix(SCOPE_PREFIX))
            .collect();
        let scopes = Scope::OF_USERS.into_iter().filter(|scope| names.contains(&scope.name()));
        // No named token has a colon in its name, so a subject cannot pass for one.
        Ok(Caller::checked(format!("oidc:{}", claims.sub), scopes))
    }

    /// What a 401 tells an MCP client about where to sign in.
    pub fn challenge(&self) -> Option<String> {
        let resource = self.resource.as_ref()?;
        let (origin, path) = (resource.origin().ascii_serialization(), resource.path());
        let path = path.trim_end_matches('/');
        Some(format!("Bearer resource_metadata=\"{origin}{METADATA_PATH}{path}\""))
    }

    /// The protected-resource metadata of RFC 9728.
    pub fn routes(&self) -> Router {
        let Some(resource) = &self.resource else { return Router::new() };
        let metadata = json!({
            "resource": resource.as_str(),
            "resource_name": "Dossier",
            "authorization_servers": [self.issuer],
            "scopes_supported": ([Scope::Read, Scope::Write, Scope::Ingest].map(|it| format!("{SCOPE_PREFIX}{it}"))),
            "bearer_methods_supported": ["header"],
        });
        let reply = get(([(CONTENT_TYPE, "application/json")], metadata.to_string()));
        let below = format!("{METADATA_PATH}/{{*resource}}");
        Router::new().route(METADATA_PATH, reply.clone()).route(&below, reply)
    }

    /// While the issuer is down, the keys that it last gave stay in use.
    async fn key(&self, id: &Option<String>) -> Result<DecodingKey> {
        let find = async || {
            let keys = self.keys.read().await;
            let key = keys.by_id.iter().find(|(known, _)| id.is_none() || known == id)?;
            Some((key.1.clone(), keys.fetched_at?.elapsed() < KEYS_KEPT))
        };
        if let Some((key, true)) = find().await {
            return Ok(key);
        }
        let fetched = self.refresh().await;
        match find().await {
            Some((key, _)) => Ok(key),
            None => fetched.and(Err(refused("its key is not one of the issuer's"))),
        }
    }

    async fn refresh(&self) -> Result<()> {
        let mut last = self.last_fetch.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(at, _)| at.elapsed() < FETCH_INTERVAL) {
            return outcome.clone();
        }
        let outcome = self.fetch_keys().await.map_err(|error| {
            tracing::error!("cannot fetch the keys of {}: {error}", self.issuer);
            Error::new(ErrorKind::Unavailable, "The keys of the token's issuer cannot be fetched")
                .hint("Try again; the server's log has the cause")
        });
        last.insert((Instant::now(), outcome)).1.clone()
    }

    async fn fetch_keys(&self) -> Result<()> {
        let fetch = async |url: &str| -> Result<Value> {
            Ok(self.client.get(url).send().await?.error_for_status()?.json().await?)
        };
        let base = self.issuer.trim_end_matches('/');
        let discovery = fetch(&format!("{base}/.well-known/openid-configuration")).await?;
        if discovery["issuer"] != self.issuer {
            return Err(Error::failed(format!("it calls itself {}", discovery["issuer"])));
        }
        let set = fetch(discovery["jwks_uri"].as_str().unwrap_or_default()).await?;
        // A set may also hold keys for encryption, or of kinds that are unknown here.
        let by_id = (set["keys"].as_array().into_iter().flatten())
            .filter(|key| key["use"] != "enc")
            .filter_map(|key| Jwk::deserialize(key).ok())
            .filter_map(|jwk| Some((jwk.common.key_id.clone(), DecodingKey::from_jwk(&jwk).ok()?)))
            .filter(|(_, key)| key.family() != AlgorithmFamily::Hmac)
            .collect();
        *self.keys.write().await = Keys { by_id, fetched_at: Some(Instant::now()) };
        Ok(())
    }
}

fn check_secure(issuer: &str) -> Result<()> {
    let is_secure = |url: Url| url.scheme() == "https" || crate::client::is_loopback(&url);
    if Url::parse(issuer).is_ok_and(is_secure) {
        return Ok(());
    }
    Err(Error::invalid(format!("The OIDC issuer '{issuer}' is not an https URL"))
        .hint("Give it exactly as the `iss` of its tokens"))
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unauthenticated, format!("The JWT is refused: {reason}"))
        .hint("Sign in again, and ask for a token whose audience is this server")
}
