//! The settings of a server that others reach: flags of `serve`, variables, or `[serve]` in
//! `config.toml`.

use std::{num::NonZeroU32, path::PathBuf};

use clap::{Args, ValueEnum};
use dossier_proto::{Error, Result};
use serde::Deserialize;
use url::Url;

#[derive(Args, Clone, Default, Deserialize)]
#[command(next_help_heading = "For a team (docs/deployment.md)")]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// Named tokens, each NAME:SCOPE+SCOPE:SECRET, with spaces or line breaks between them
    #[arg(long, env = "DOSSIER_TOKENS", hide_env_values = true)]
    pub tokens: Option<String>,
    /// Also accept the JWTs of this OpenID Connect issuer
    #[arg(long, env = "DOSSIER_OIDC_ISSUER", value_name = "URL")]
    pub oidc_issuer: Option<String>,
    /// The audience that a JWT must name [default: the public URL]
    #[arg(long, env = "DOSSIER_OIDC_AUDIENCE", value_name = "NAME")]
    pub oidc_audience: Option<String>,
    /// Where MCP clients reach this server, such as https://dossier.example.com/mcp
    #[arg(long, env = "DOSSIER_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<String>,
    /// The names that MCP answers to, beside the public URL's and loopback
    #[arg(long, env = "DOSSIER_ALLOWED_HOSTS", value_delimiter = ',', value_name = "HOSTS")]
    pub allowed_hosts: Option<Vec<String>>,
    /// The sites whose pages may call MCP, beside the public URL's and loopback
    #[arg(long, env = "DOSSIER_ALLOWED_ORIGINS", value_delimiter = ',', value_name = "ORIGINS")]
    pub allowed_origins: Option<Vec<String>>,
    /// Serve TLS on both ports with this PEM certificate chain
    #[arg(long, env = "DOSSIER_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, env = "DOSSIER_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Qdrant's API key
    #[arg(long, env = "DOSSIER_QDRANT_API_KEY", hide_env_values = true, value_name = "KEY")]
    pub qdrant_api_key: Option<String>,
    /// The shards of a new Qdrant collection [default: 1]
    #[arg(long, env = "DOSSIER_QDRANT_SHARDS", value_name = "COUNT")]
    pub qdrant_shards: Option<NonZeroU32>,
    /// The copies of each shard of a new Qdrant collection [default: 1]
    #[arg(long, env = "DOSSIER_QDRANT_REPLICAS", value_name = "COUNT")]
    pub qdrant_replicas: Option<NonZeroU32>,
    /// Refuse calls while this many are under way on a port [default: 256]
    #[arg(long, env = "DOSSIER_MAX_CALLS", value_name = "COUNT")]
    pub max_calls: Option<NonZeroU32>,
    /// Ask a gRPC client to reconnect after this long [default: 120]
    #[arg(long, env = "DOSSIER_CONNECTION_AGE_SECONDS", value_name = "SECONDS")]
    pub connection_age_seconds: Option<NonZeroU32>,
    /// When told to stop, go on serving for this long while reporting not ready [default: 0]
    #[arg(long, env = "DOSSIER_DRAIN_SECONDS", value_name = "SECONDS")]
    pub drain_seconds: Option<u64>,
    /// `json` also logs a line for every call [default: text]
    #[arg(long, env = "DOSSIER_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl ServeSettings {
    /// An empty variable counts as unset.
    pub fn or(self, file: Self) -> Self {
        let text = |flag: Option<String>, file| flag.filter(|it| !it.trim().is_empty()).or(file);
        Self {
            tokens: text(self.tokens, file.tokens),
            oidc_issuer: text(self.oidc_issuer, file.oidc_issuer),
            oidc_audience: text(self.oidc_audience, file.oidc_audience),
            public_url: text(self.public_url, file.public_url),
            allowed_hosts: self.allowed_hosts.or(file.allowed_hosts),
            allowed_origins: self.allowed_origins.or(file.allowed_origins),
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            qdrant_api_key: text(self.qdrant_api_key, file.qdrant_api_key),
            qdrant_shards: self.qdrant_shards.or(file.qdrant_shards),
            qdrant_replicas: self.qdrant_replicas.or(file.qdrant_replicas),
            max_calls: self.max_calls.or(file.max_calls),
            connection_age_seconds: self.connection_age_seconds.or(file.connection_age_seconds),
            drain_seconds: self.drain_seconds.or(file.drain_seconds),
            log_format: self.log_format.or(file.log_format),
        }
    }

    pub fn public_url(&self) -> Result<Option<Url>> {
        let parse = |text: &String| {
            Url::parse(text).ok().filter(|url| url.origin().is_tuple()).ok_or_else(|| {
                Error::invalid(format!("The public URL '{text}' is not an HTTP URL"))
                    .hint("Write it as https://dossier.example.com/mcp")
            })
        };
        self.public_url.as_ref().map(parse).transpose()
    }

    /// The hosts and origins that MCP accepts beside loopback.
    pub fn sites(&self) -> Result<(Vec<String>, Vec<String>)> {
        let listed = |list: &Option<Vec<String>>, public: Option<String>| {
            let names = list.iter().flatten().map(|name| name.trim().to_owned());
            names.filter(|name| !name.is_empty()).chain(public).collect()
        };
        let public = self.public_url()?;
        let origin = |url: &Url| {
            Some(format!("{}://{}:{}", url.scheme(), url.host()?, url.port_or_known_default()?))
        };
        Ok((
            listed(
                &self.allowed_hosts,
                public.as_ref().and_then(|url| Some(url.host()?.to_string())),
            ),
            listed(&self.allowed_origins, public.as_ref().and_then(origin)),
        ))
    }
}
