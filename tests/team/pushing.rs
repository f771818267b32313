//! `dossier index PATH --server URL`

use std::fs;

use dossier_proto::{
    Connection,
    search::{
        push_service_client::PushServiceClient, search_service_client::SearchServiceClient, *,
    },
};
use serde_json::{Value, json};
use tonic::Code;

use crate::{harness::Served, support::*};

async fn with_handbook() -> (Team, Served) {
    let team = Team::new().await;
    for name in ["graft", "prune", "spray"] {
        team.sandbox.write(&format!("handbook/{name}.md"), format!("How to {name} trees."));
    }
    let server = team.start("server", &[]).await;
    assert_eq!(push(&team, &server, "handbook").await, json!([3, 0, 0, 0]));
    (team, server)
}

/// The files that were new, changed and unchanged, and the documents that were removed.
async fn push(team: &Team, server: &Served, path: &str) -> Value {
    let outcome = team.run(server, "ingest", &["index", path, "--json"]).await;
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let reply: Value = serde_json::from_str(&outcome.stdout).unwrap();
    ["items_new", "items_changed", "items_skipped", "docs_deleted"]
        .map(|key| reply[key].clone())
        .into()
}

async fn trees(server: &Served) -> String {
    let found = find(server, query("trees", "keyword")).await;
    let mut ids = ids(&found);
    ids.sort_unstable();
    ids.join(" ").replace("docs:handbook/", "")
}

#[tokio::test]
async fn a_push_sends_what_changed_and_removes_what_is_gone() {
    let (team, server) = with_handbook().await;
    assert_eq!(ids(&find(&server, query("prune", "semantic")).await)[0], "docs:handbook/prune");
    assert_eq!(push(&team, &server, "handbook").await, json!([0, 0, 3, 0]));

    // Another checkout: every file is new to the file system.
    for (name, text) in
        [("graft", "How to graft trees."), ("prune", "Prune trees late."), ("pick", "Pick trees.")]
    {
        team.sandbox.write(&format!("again/handbook/{name}.md"), text);
    }
    assert_eq!(push(&team, &server, "again/handbook").await, json!([1, 1, 1, 1]));
    assert_eq!(trees(&server).await, "graft pick prune");
    let root = status(&server).await.roots.remove(0);
    assert_eq!(
        (&*root.name, &*root.owner, root.files, root.documents),
        ("handbook", "ingest", 3, 3)
    );
    let hit = find(&server, query("pick", "keyword")).await.hits.remove(0);
    assert!(!hit.metadata.unwrap().fields.contains_key("file_path"));
}

#[tokio::test]
async fn an_empty_listing_removes_nothing() {
    let (team, server) = with_handbook().await;
    fs::create_dir_all(team.sandbox.path("unmounted/handbook")).unwrap();
    let outcome = team.run(&server, "ingest", &["index", "unmounted/handbook"]).await;
    assert!(outcome.code == 1 && outcome.stderr.contains("has no files"), "{}", outcome.stderr);

    let request = FinishPushRequest { root: root("docs", "handbook"), keys: Vec::new() };
    let refusal = pusher(&server, "ingest").finish_push(request).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert_eq!(trees(&server).await, "graft prune spray");
}

#[tokio::test]
async fn a_root_is_for_its_owner_or_an_administrator_to_change() {
    let (team, server) = with_handbook().await;
    for arguments in [&["index", "handbook"][..], &["index", "handbook", "--remove"]] {
        let outcome = team.run(&server, "other", arguments).await;
        assert!(outcome.stderr.contains("belongs to 'ingest'"), "{}", outcome.stderr);
    }
    let mut other =
        SearchServiceClient::new(Connection::lazy(&server.grpc_addr, &token("other")).unwrap());
    for id in ["docs:handbook/graft", "report:r1:s1"] {
        let request = DeleteDocumentsRequest { doc_ids: vec![id.into()], ..Default::default() };
        assert_eq!(
            other.delete_documents(request).await.unwrap_err().code(),
            Code::PermissionDenied
        );
    }
    assert_eq!(trees(&server).await, "graft prune spray");

    let removed = team.run(&server, "admin", &["index", "handbook", "--remove"]).await;
    assert_eq!((&*removed.stdout, &*trees(&server).await), ("Removed 3 documents.\n", ""));
    assert_eq!(team.run(&server, "other", &["index", "handbook"]).await.code, 0);
}

#[tokio::test]
async fn a_push_cannot_write_outside_its_root() {
    let (_team, server) = with_handbook().await;
    ingest(&server, "tickets", vec![row(1, "Felled trees")]).await;
    let mut other = pusher(&server, "other");
    let refusal = other.begin_push(BeginPushRequest { root: root("report", "mine") }).await;
    assert_eq!(refusal.unwrap_err().code(), Code::InvalidArgument);

    for (source, name, own_source, doc_id) in [
        ("docs", "mine", "docs", "docs:handbook/new"),
        ("docs", "mine", "report", "docs:mine/a"),
        ("docs", "", "docs", "docs:handbook/graft"),
        ("conversation", "mine", "conversation", "report:r1:s1"),
        ("conversation", "mine", "conversation", "tickets:1"),
    ] {
        other.begin_push(BeginPushRequest { root: root(source, name) }).await.unwrap();
        let (doc_id, item_id) = (doc_id.into(), "mine".into());
        let document =
            Document { doc_id, item_id, source: own_source.into(), ..Default::default() };
        let file =
            PushedFile { key: "a".into(), fingerprint: "1".into(), documents: vec![document] };
        let request = PushFilesRequest { root: root(source, name), files: vec![file] };
        let reply = other.push_files(request).await.unwrap().into_inner();
        assert_eq!((reply.docs_inserted, reply.problems.len()), (0, 1), "{source} {name}");
    }
    assert_eq!(trees(&server).await, "graft prune spray tickets:1");
}

#[tokio::test]
async fn a_private_source_leaves_the_machine_only_when_asked() {
    let team = Team::new().await;
    let turn = |role: &str, text: &str| {
        json!({"type": role, "sessionId": "s1", "uuid": role, "timestamp": "2026-03-01T10:00:00Z",
               "message": {"role": role, "content": text}})
    };
    let session =
        format!("{}\n{}\n", turn("user", "When do quinces ripen?"), turn("assistant", "Late."));
    team.sandbox.write("chats/orchard/s1.jsonl", session);
    let server = team.start("server", &[]).await;

    let mut arguments = vec!["index", "chats", "--source", "conversation"];
    let refused = team.run(&server, "ingest", &arguments).await;
    assert!(refused.code == 2 && refused.stderr.contains("--share-private"), "{}", refused.stderr);
    assert_eq!(status(&server).await.position, 0);

    // A daemon here whose store is elsewhere. The refusal comes before any connection.
    let shared = [&arguments[..], &["--database-url", "postgres://store.invalid/dossier"]].concat();
    let refused = team.sandbox.run(&shared).await;
    assert!(refused.stderr.contains("would be sent to store.invalid"), "{}", refused.stderr);

    arguments.push("--share-private");
    assert_eq!(team.run(&server, "ingest", &arguments).await.code, 0);
    let request = FindRequest { source: "conversation".into(), ..query("quinces", "keyword") };
    assert_eq!(ids(&find(&server, request).await), ["s1:0"]);
}

fn root(source: &str, name: &str) -> Option<PushedRoot> {
    Some(PushedRoot { source: source.into(), name: name.into() })
}

fn pusher(server: &Served, holder: &str) -> PushServiceClient<Connection> {
    PushServiceClient::new(Connection::lazy(&server.grpc_addr, &token(holder)).unwrap())
}
