//! `dossier stop`

use dossier_proto::Result;
use serde_json::json;

use crate::{client::Client, daemon};

pub async fn run(client: Client) -> Result<()> {
    let has_ever_run = client.data_dir.path().exists();
    let stopped = if has_ever_run { daemon::stop(&client.data_dir).await? } else { None };
    let pid = stopped.map(|record| record.pid);
    client.terminal.result(
        || json!({"stopped": pid.is_some(), "pid": pid}),
        || pid.map_or("No daemon is running.".to_owned(), |pid| format!("Stopped process {pid}.")),
    );
    Ok(())
}
