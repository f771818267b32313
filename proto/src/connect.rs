//! A client's connection to a Dossier server.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, header::AUTHORIZATION};
use tonic::{
    body::Body,
    transport::{Channel, Endpoint},
};
use tower::Service;

use crate::{Error, Result};

/// The largest gRPC message that clients and servers accept.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A channel that sends a bearer token with every call. Generated clients wrap it.
#[derive(Clone, Debug)]
pub struct Connection {
    channel: Channel,
    authorization: HeaderValue,
}

impl Connection {
    /// Connects on first use. `address` is a URL, or `host:port`.
    pub fn lazy(address: &str, token: &str) -> Result<Self> {
        let url =
            if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let endpoint = Endpoint::from_shared(url).map_err(|_| {
            Error::invalid(format!("'{address}' is not a server address"))
                .hint("Write it as http://host:port")
        })?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            Error::invalid("The token has characters that a header cannot carry")
                .hint("Use printable ASCII in DOSSIER_TOKEN")
        })?;
        authorization.set_sensitive(true);
        Ok(Self {
            channel: endpoint.connect_timeout(CONNECT_TIMEOUT).connect_lazy(),
            authorization,
        })
    }
}

impl Service<http::Request<Body>> for Connection {
    type Response = http::Response<Body>;
    type Error = tonic::transport::Error;
    type Future = <Channel as Service<http::Request<Body>>>::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        self.channel.call(request)
    }
}
