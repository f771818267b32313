//! What an operator sees and relies on: logs, metrics, traces, shedding and draining.

use std::sync::{Arc, Mutex};

use dossier_proto::search::{IngestRequest, IngestResponse};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::Span,
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Request, Response, Status, service::Routes};

use crate::{
    harness::{Served, eventually},
    support::*,
};

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request.into_inner().resource_spans.into_iter().flat_map(|it| it.scope_spans);
        self.0.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tokio::test]
async fn one_id_and_one_trace_cross_every_hop_without_the_query_or_the_token() {
    let (team, collector) = (Team::new().await, Collector::default());
    let url = mock_grpc(Routes::new(TraceServiceServer::new(collector.clone()))).await;
    let start = async |name, arguments: &[&str]| {
        let mut command = team.server(name, arguments);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("DOSSIER_LOG_FORMAT", "json");
        Served::start(command).await
    };
    let search = start("search", &["--roles", "search"]).await;
    let bridge = start("bridge", &["--roles", "bridge", "--server", &search.grpc_addr]).await;
    for arguments in [json!({"query": "quince"}), json!({"query": "x", "method": "quince"})] {
        let request = tool_request(&bridge, &token("read"), "find", arguments)
            .header("x-request-id", "call-7")
            .header("traceparent", format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8)));
        assert_eq!(request.send().await.unwrap().headers()["x-request-id"], "call-7");
    }
    for mut server in [bridge, search] {
        terminate(&server).await;
        assert!(server.process.wait().await.unwrap().success());
    }

    for (name, expected) in
        [("bridge", ["/mcp 200"; 2]), ("search", ["Find Ok", "Find InvalidArgument"])]
    {
        let log = team.log(name);
        assert!(
            !log.contains("quince") && !log.contains("0123456789") && !log.contains(OWNER),
            "{log}"
        );
        let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let calls: Vec<String> = lines
            .filter(|line| line["message"] == "call" && line["span"]["request_id"] == "call-7")
            .inspect(|line| assert_eq!(line["span"]["identity"], "read"))
            .map(|line| format!("{} {}", line["method"], line["code"]).replace('"', ""))
            .collect();
        assert_eq!(calls, expected, "{log}");
    }
    let mut spans = collector.0.lock().unwrap().clone();
    assert!(!format!("{spans:?}").contains("quince"));
    spans.retain(|span| span.trace_id == [0xab; 16]);
    let named = |name: &str| spans.iter().find(|span| span.name == name).unwrap();
    assert_eq!((spans.len(), &named("/mcp").parent_span_id), (4, &vec![0xcd; 8]));
    assert_eq!(named("Find").parent_span_id, named("/mcp").span_id);
}

#[tokio::test]
async fn metrics_show_calls_errors_latency_and_the_backlog() {
    let team = Team::new().await;
    let server = team.start("a", &[]).await;
    team.model.is_held.send_replace(true);
    ingest(&server, "t", vec![row(1, "pear"), row(2, "plum")]).await;
    find(&server, query("pear", "keyword")).await;
    client(&server).find(query("", "keyword")).await.unwrap_err();
    for (series, expected) in [
        (r#"dossier_calls_total{method="Find",code="Ok"}"#, 1.0),
        (r#"dossier_calls_total{method="Find",code="InvalidArgument"}"#, 1.0),
        (r#"dossier_call_seconds_count{method="Find"}"#, 2.0),
        ("dossier_backlog_passages", 2.0),
    ] {
        assert_eq!(metric(&server, series).await, expected, "{series}");
    }
    team.model.is_held.send_replace(false);
    settled(&server).await;
    assert_eq!(metric(&server, "dossier_embedded_passages_total").await, 2.0);
    assert!(get(&server, "/metrics").await.1.contains("\ndossier_log_lag 0\n"));
    assert_eq!(
        reqwest::get(format!("http://{}/metrics", server.http_addr)).await.unwrap().status(),
        401
    );
}

/// A call that stays under way until its sender is dropped.
async fn long_call(server: &Served) -> (mpsc::Sender<IngestRequest>, JoinHandle<IngestResponse>) {
    let ((sender, batches), mut client) = (mpsc::channel(1), client(server));
    let call = tokio::spawn(async move {
        client.ingest(ReceiverStream::new(batches)).await.unwrap().into_inner()
    });
    eventually("its arrival", async || metric(server, "dossier_calls_under_way").await == 1.0)
        .await;
    (sender, call)
}

#[tokio::test]
async fn a_full_server_refuses_at_once_and_stays_healthy() {
    let team = Team::new().await;
    let server = team.start("a", &["--roles", "search", "--max-calls", "1"]).await;
    let (sender, call) = long_call(&server).await;
    let refusal = client(&server).find(query("x", "keyword")).await.unwrap_err();
    assert_eq!(
        (refusal.code(), refusal.message()),
        (Code::Unavailable, "The server is overloaded")
    );
    assert_eq!(get(&server, "/readyz").await.0, 200);
    drop(sender);
    call.await.unwrap();
    find(&server, query("x", "keyword")).await;
}

#[tokio::test]
async fn sigterm_turns_readiness_off_and_lets_the_calls_under_way_finish() {
    let team = Team::new().await;
    let mut server = team.start("a", &["--roles", "search", "--drain-seconds", "3"]).await;
    let (sender, call) = long_call(&server).await;
    terminate(&server).await;
    eventually("the notice", async || get(&server, "/readyz").await.0 == 503).await;
    let is_closed = async || tokio::net::TcpStream::connect(&server.grpc_addr).await.is_err();
    eventually("the closing of the port", is_closed).await;

    let batch =
        IngestRequest { source: "t".into(), rows: vec![row(1, "pear")], ..Default::default() };
    sender.send(batch).await.unwrap();
    drop(sender);
    assert_eq!(call.await.unwrap().stored, 1);
    assert!(server.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn an_old_connection_is_replaced_without_ending_its_calls() {
    let team = Team::new().await;
    let server = team.start("a", &["--roles", "search", "--connection-age-seconds", "1"]).await;
    let (sender, call) = long_call(&server).await;
    let bridge = team.start("bridge", &["--roles", "bridge", "--server", &server.grpc_addr]).await;
    eventually("two more connections", async || {
        assert_eq!(tool(&bridge, OWNER, "find", json!({"query": "x"})).await, json!([]));
        metric(&server, "dossier_grpc_connections_total").await >= 4.0
    })
    .await;
    drop(sender);
    call.await.unwrap();
}
