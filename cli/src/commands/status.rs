//! `dossier status`

use std::fmt::Write;

use dossier_mcp::Api;
use dossier_proto::{
    Result, json,
    search::{GetStatusResponse, RootStatus},
    time,
};
use serde_json::json;

use crate::{
    client::Client,
    progress,
    terminal::{counted, printable},
};

pub async fn run(client: Client) -> Result<()> {
    let status = progress::status(&client.call()).await?;
    let data_dir = client.data_dir.path();
    let (mut process, heading) = match client.remote_url(Api::Search) {
        Some(url) => (
            json!({"pid": null, "grpc_addr": url, "http_addr": null}),
            format!("Server    {url}\n"),
        ),
        None => {
            let (daemon, _) = client.daemon().await?;
            let (pid, grpc, http) = (daemon.pid, daemon.grpc_addr, daemon.http_addr);
            let mcp = http.map(|http| format!(", MCP http://{http}/mcp")).unwrap_or_default();
            let process =
                json!({"pid": pid, "grpc_addr": grpc, "http_addr": http, "data_dir": data_dir});
            (process, format!("Daemon    process {pid}, gRPC {grpc}{mcp}\n"))
        }
    };
    if let (Some(all), serde_json::Value::Object(index)) =
        (process.as_object_mut(), json::write(&status))
    {
        all.extend(index);
    }
    client.terminal.result(|| process, || printable(&(heading + &describe(&status))));
    Ok(())
}

fn describe(status: &GetStatusResponse) -> String {
    let model = status.model.clone().unwrap_or_default();
    let state = json::enum_name("dossier.search.v1.ModelState", model.state);
    let mut text = format!("Store     {}\nModel     {}, {state}\n", status.database, model.name);
    if !model.error.is_empty() {
        let _ = writeln!(text, "          {}", model.error);
    }
    if let Some(qdrant) = &status.qdrant {
        let _ = writeln!(
            text,
            "Qdrant    {}, {} behind {}",
            qdrant.collection, qdrant.lag, qdrant.error
        );
    }
    if let Some(scan) = &status.scan {
        let _ = writeln!(
            text,
            "Scanning  {}: {} of {} files",
            scan.root, scan.files_read, scan.files_to_read
        );
    }
    if status.sources.is_empty() && status.roots.is_empty() {
        return text + "\nNothing is indexed yet. Start with: dossier index PATH\n";
    }
    let _ =
        writeln!(text, "\n{:<16}{:>10}{:>10}{:>10}", "Source", "Documents", "Passages", "To embed");
    for (name, counts) in &status.sources {
        let _ = writeln!(
            text,
            "{name:<16}{:>10}{:>10}{:>10}",
            counts.documents, counts.passages, counts.backlog
        );
    }
    status.roots.iter().fold(text, |text, root| text + &describe_root(root))
}

fn describe_root(root: &RootStatus) -> String {
    let scanned = root
        .last_scan
        .map(|at| format!("scanned {}", time::format(time::from_micros(at.seconds * 1_000_000))));
    let mut text = format!(
        "\nRoot '{}' ({}): {}\n  {}, {}, {} to embed, {}\n",
        root.name,
        root.source,
        if root.owner.is_empty() { root.path.clone() } else { format!("pushed by {}", root.owner) },
        counted(root.files, "file"),
        counted(root.documents, "document"),
        counted(root.backlog, "passage"),
        scanned.as_deref().unwrap_or("not scanned yet"),
    );
    if !root.error.is_empty() {
        let _ = writeln!(text, "  unavailable: {}", root.error);
    }
    for problem in &root.skipped {
        let _ = writeln!(text, "  skipped {}: {}", problem.path, problem.reason);
    }
    text
}
