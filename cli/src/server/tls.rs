//! TLS for either port, with a certificate that is read again when its file changes.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::serve::Listener;
use dossier_proto::{Error, Result};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

use super::ServeSettings;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    /// What the port speaks, by its ALPN name.
    protocol: &'static [u8],
    modified: Option<SystemTime>,
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn load(settings: &ServeSettings, protocol: &'static [u8]) -> Result<Option<Self>> {
        match (settings.tls_cert.clone(), settings.tls_key.clone()) {
            (None, None) => Ok(None),
            (Some(chain), Some(key)) => {
                let (modified, acceptor) = (modified(&chain), read(&chain, &key, protocol)?);
                Ok(Some(Self { chain, key, protocol, modified, acceptor }))
            }
            _ => Err(Error::invalid("TLS needs both a certificate and its key")
                .hint("Set --tls-cert and --tls-key")),
        }
    }

    /// Keeps the old certificate for as long as the new one cannot be used.
    fn acceptor(&mut self) -> TlsAcceptor {
        let modified = modified(&self.chain);
        if modified != self.modified {
            match read(&self.chain, &self.key, self.protocol) {
                Ok(acceptor) => (self.modified, self.acceptor) = (modified, acceptor),
                Err(error) => tracing::error!("{error}"),
            }
        }
        self.acceptor.clone()
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn read(chain: &Path, key: &Path, protocol: &[u8]) -> Result<TlsAcceptor> {
    let config = || -> Result<ServerConfig> {
        let certificates = CertificateDer::pem_file_iter(chain)?.collect::<Result<_, _>>()?;
        Ok(ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(certificates, PrivateKeyDer::from_pem_file(key)?)?)
    };
    let mut config = config().map_err(|error| {
        error
            .context(format!("Cannot serve TLS with {} and {}", chain.display(), key.display()))
            .hint("Give a PEM certificate chain, and the PEM key that belongs to it")
    })?;
    config.alpn_protocols = vec![protocol.to_vec()];
    Ok(Arc::new(config).into())
}

/// Shakes hands side by side, so that a slow client holds up no other.
pub struct TlsListener {
    listener: TcpListener,
    certificate: Certificate,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(listener: TcpListener, certificate: Certificate) -> Self {
        Self { listener, certificate, handshakes: JoinSet::new() }
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.listener) => {
                    let _ = stream.set_nodelay(true);
                    let handshake = timeout(HANDSHAKE_TIMEOUT, self.certificate.acceptor().accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(accepted)) = ended {
                        return accepted;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
