//! Several processes on one PostgreSQL database.

use std::collections::BTreeSet;

use dossier_proto::search::FindRequest;
use futures::future::join_all;
use serde_json::json;
use tokio::process::Command;

use crate::{
    harness::{Served, doc_ids, eventually},
    support::*,
};

const SEARCH: &[&str] = &["--roles", "search"];
const FINDS: &str = r#"dossier_calls_total{method="Find",code="Ok"}"#;

async fn three(team: &Team) -> Vec<Served> {
    join_all(["a", "b", "c"].map(|name| team.start(name, SEARCH))).await
}

async fn bridge(team: &Team, flag: &str, servers: &[Served]) -> Served {
    let addresses = Vec::from_iter(servers.iter().map(|it| it.grpc_addr.as_str())).join(",");
    team.start("bridge", &["--roles", "bridge", flag, &addresses]).await
}

#[tokio::test]
async fn replicas_that_start_together_all_take_writes_and_embed_each_text_once() {
    let Some(team) = Team::of_replicas("").await else { return };
    let servers = three(&team).await;
    let rows =
        |first| (first..first + 150).map(|id| row(id, format!("note {}", id % 300))).collect();
    join_all(servers.iter().zip([0, 150, 300]).map(|(it, first)| ingest(it, "t", rows(first))))
        .await;

    for server in &servers {
        settled(server).await;
        assert_eq!(status(server).await.sources["t"].embedded_documents, 450);
        assert_eq!(ids(&find(server, query("note 7", "semantic")).await)[..2], ["t:307", "t:7"]);
    }
    let passages = team.model.passages.lock().unwrap();
    assert_eq!((passages.len(), BTreeSet::from_iter(passages.iter()).len()), (300, 300));
}

#[tokio::test]
async fn the_claims_of_a_dead_replica_are_taken_over() {
    let Some(team) = Team::of_replicas("").await else { return };
    let mut first = team.start("a", SEARCH).await;
    team.model.is_held.send_replace(true);
    ingest(&first, "t", vec![row("pear", "ripe pear")]).await;
    let asked = || team.model.passages.lock().unwrap().len();
    eventually("the claim", async || asked() == 1).await;

    let second = team.start("b", SEARCH).await;
    assert_eq!((status(&second).await.sources["t"].backlog, asked()), (1, 1));
    first.process.kill().await.unwrap();
    team.model.is_held.send_replace(false);
    settled(&second).await;
    assert_eq!(ids(&find(&second, query("pear", "semantic")).await), ["t:pear"]);
}

#[tokio::test]
async fn a_position_lets_a_caller_read_its_write_on_any_replica() {
    let Some(team) = Team::of_replicas("").await else { return };
    let servers = three(&team).await;
    let bridge = bridge(&team, "--search-url", &servers).await;
    for id in ["alder", "birch", "cedar"] {
        let put = tool(&bridge, OWNER, "put_document", json!({"id": id, "text": id})).await;
        let search = json!({"query": id, "method": "keyword", "min_position": put["position"]});
        assert_eq!(doc_ids(&tool(&bridge, OWNER, "find", search).await), [format!("clip:{id}")]);
        for server in &servers {
            let min_position = put["position"].as_i64().unwrap();
            assert_eq!(
                find(server, FindRequest { min_position, ..query(id, "keyword") }).await.hits.len(),
                1
            );
        }
    }
}

#[tokio::test]
async fn a_new_replica_gives_no_answer_until_it_gives_the_whole_one() {
    let Some(team) = Team::of_replicas("").await else { return };
    let first = team.start("a", SEARCH).await;
    team.model.is_held.send_replace(true);
    ingest(&first, "t", (0..8_000).map(|id| row(id, format!("note {id}"))).collect()).await;

    let new = Served::start(team.server("b", SEARCH)).await;
    loop {
        let is_ready = get(&new, "/readyz").await.0 == 200;
        match client(&new).find(query("7999", "keyword")).await {
            Ok(found) => break assert_eq!(ids(found.get_ref()), ["t:7999"]),
            Err(refusal) => {
                assert_eq!((refusal.code(), is_ready), (tonic::Code::Unavailable, false))
            }
        }
    }
}

#[tokio::test]
async fn the_bridge_spreads_calls_evenly_and_no_read_fails_when_a_replica_dies() {
    let Some(team) = Team::of_replicas("").await else { return };
    let mut servers = three(&team).await;
    let min_position = ingest(&servers[0], "t", vec![row("pear", "ripe pear")]).await;
    let bridge = bridge(&team, "--search-url", &servers).await;
    let search = json!({"query": "pear", "method": "keyword", "min_position": min_position});
    let read_30 = async || {
        for hits in join_all((0..30).map(|_| tool(&bridge, OWNER, "find", search.clone()))).await {
            assert_eq!(doc_ids(&hits), ["t:pear"]);
        }
    };
    read_30().await;
    assert_eq!(join_all(servers.iter().map(|it| metric(it, FINDS))).await, [10.0; 3]);

    let ((), killed) = tokio::join!(read_30(), servers[1].process.kill());
    killed.unwrap();
    read_30().await;
}

/// nss_wrapper gives the bridge a hosts file of its own, in place of a cluster's DNS.
#[tokio::test]
async fn the_bridge_follows_a_name_as_replicas_come_and_go() {
    let Some(team) = Team::of_replicas("").await else { return };
    let (_reserved, url) = free_port().await;
    let port = url.rsplit(':').next().unwrap();
    let publish = |text: &str| {
        std::fs::rename(team.sandbox.write("draft", text), team.sandbox.path("hosts")).unwrap()
    };
    let with_hosts = |command: &mut Command| {
        command
            .env("LD_PRELOAD", "libnss_wrapper.so")
            .env("NSS_WRAPPER_HOSTS", team.sandbox.path("hosts"));
    };
    let mut probe = Command::new("true");
    with_hosts(&mut probe);
    if !cfg!(target_os = "linux") || !probe.output().await.unwrap().stderr.is_empty() {
        return eprintln!("skipped: this needs libnss_wrapper.so");
    }
    publish("127.0.0.2 search.test\n");
    let at = async |host: &str| {
        let address = format!("{host}:{port}");
        team.start(host, &["--roles", "search", "--grpc-addr", &address]).await
    };
    let (old, new) = (at("127.0.0.2").await, at("127.0.0.3").await);
    let mut bridge =
        team.server("bridge", &["--roles", "bridge", "--server", &format!("search.test:{port}")]);
    with_hosts(&mut bridge);
    let bridge = Served::start(bridge).await;
    let next_four_reach_new = async |expected: f64| {
        let before = metric(&new, FINDS).await;
        for _ in 0..4 {
            assert_eq!(tool(&bridge, OWNER, "find", json!({"query": "x"})).await, json!([]));
        }
        metric(&new, FINDS).await - before == expected
    };
    assert!(next_four_reach_new(0.0).await);
    assert_eq!(metric(&old, FINDS).await, 4.0);

    // The wrapper reads the file again only if its time has changed by a second.
    for (hosts, expected) in
        [("127.0.0.2 search.test\n127.0.0.3 search.test\n", 2.0), ("127.0.0.3 search.test\n", 4.0)]
    {
        eventually("the change", async || {
            publish(hosts);
            next_four_reach_new(expected).await
        })
        .await;
    }
}

#[tokio::test]
async fn edits_through_two_report_replicas_each_apply_once() {
    let Some(team) = Team::of_replicas("").await else { return };
    let servers = join_all(["a", "b"].map(|name| team.start(name, &["--roles", "report"]))).await;
    let bridge = bridge(&team, "--report-url", &servers).await;
    tool(&bridge, OWNER, "create_report", json!({"title": "Orchard", "template": "empty"})).await;
    let edit = |number| {
        let changes = json!({"sections_to_add": [{"title": format!("Row {number}")}]});
        tool(
            &bridge,
            OWNER,
            "evolve_report",
            json!({"report_selector": "Orchard", "proposed_changes": changes}),
        )
    };
    let replies = join_all((0..10).map(edit)).await;
    let versions = BTreeSet::from_iter(replies.iter().map(|it| it["outline_version"].as_i64()));
    assert_eq!(versions, (2..12).map(Some).collect(), "{replies:?}");
}
