//! The two ways in: stdio, and stateless Streamable HTTP.

use dossier_proto::Result;
use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, async_rw::AsyncRwTransport,
        streamable_http_server::session::never::NeverSessionManager,
    },
};

use crate::Bridge;

/// Above the services' own limits, so that those are what a caller hears about.
const MAX_REQUEST_BYTES: usize = 48 << 20;

impl Bridge {
    /// Serves one client, and returns when it closes its end.
    pub async fn serve_stdio(self) -> Result<()> {
        let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
        match self.serve(transport.with_max_line_length(MAX_REQUEST_BYTES)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The route `/mcp`. Requests from other sites are refused, and on a loopback address so are
    /// those for any other host.
    pub fn router(self, is_loopback: bool) -> axum::Router {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .with_allowed_origins(["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"]);
        let config = if is_loopback { config } else { config.disable_allowed_hosts() };
        let sessions = NeverSessionManager::default().into();
        let service = StreamableHttpService::new(move || Ok(self.clone()), sessions, config);
        axum::Router::new().route_service("/mcp", service)
    }
}
