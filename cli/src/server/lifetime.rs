//! The reasons for which a server stops.

use std::time::{Duration, Instant};

use dossier_proto::{
    Reply, Result,
    server::{StopRequest, StopResponse, daemon_service_server::DaemonService},
};
use dossier_search::Search;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response};

use super::gate::Gate;
use crate::{client::Client, daemon::CLIENTS_LOCK};

const LONGEST_CHECK_INTERVAL: Duration = Duration::from_secs(10);

pub struct StopSwitch(pub CancellationToken);

#[tonic::async_trait]
impl DaemonService for StopSwitch {
    async fn stop(&self, _: Request<StopRequest>) -> Reply<StopResponse> {
        self.0.cancel();
        Ok(Response::new(StopResponse {}))
    }
}

pub fn stop_on_signals(stop: &CancellationToken) -> Result<()> {
    let interrupted = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupted.cancel()) });
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, terminated) = (signal(SignalKind::terminate())?, stop.clone());
        tokio::spawn(async move { terminate.recv().await.map(|()| terminated.cancel()) });
    }
    Ok(())
}

/// Returns once there has been no client, call or work for the configured time. It fails if the
/// data directory has gone.
pub async fn until_unneeded(client: &Client, search: &Search, gate: &Gate) -> Result<()> {
    let patience = Duration::from_secs(client.config.idle_exit_seconds.max(1));
    let (mut needed_at, mut calls) = (Instant::now(), gate.admitted());
    loop {
        tokio::time::sleep(LONGEST_CHECK_INTERVAL.min(patience / 4)).await;
        let has_clients = client.data_dir.lock_file(CLIENTS_LOCK)?.try_lock().is_err();
        if has_clients || calls != gate.admitted() {
            (needed_at, calls) = (Instant::now(), gate.admitted());
        }
        if needed_at.elapsed() >= patience && !search.is_busy() {
            return Ok(());
        }
    }
}
