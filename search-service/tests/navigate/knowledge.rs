use serde_json::{Value, json};

use crate::support::{Library, attempt, call, each};

async fn library() -> Library {
    Library::of(&[
        ("port/boats.md", "---\nname: Boats\nkind: concept\ndescription: All afloat.\n---\nRope.\n<<wb:boats/knots>>"),
        (
            "port/boats/knots.md",
            "---\nname: Knots\nkind: directions\ndescription: Ties.\nsummary: Three will do.\ntags: [rope]\n\
             aliases: hitches\nparents: [boats]\ndev_notes: Draft.\nowner: Ada\nscope: mine\n---\nBowline.\n<<wb:far>>",
        ),
        ("port/boats/stray.md", "Rope too."),
        ("port/boatswain.md", "---\nparents: Boats\n---\nRope, rope, rope."),
        ("port/far.md", "---\nparents: boats\n---\nFar.\n<<wb:boats>> <<wb:absent>>"),
    ])
    .await
}

#[tokio::test]
async fn f21_children_are_the_documents_that_name_a_parent_whatever_their_folder() {
    let library = library().await;
    for id in ["port/boats", "docs:port/boats", "port/boats.md"] {
        let node = call!(library, walk, {"domain": "knowledge", "node_id": id});
        assert_eq!(
            json!([node["node_id"], node["title"], node["summary_text"], node["parent_id"]]),
            json!(["port/boats", "Boats", "All afloat.", null])
        );
        assert_eq!(
            node["children"],
            json!([
                {"node_id": "port/boats/knots", "title": "knots", "summary_text": null},
                {"node_id": "port/far", "title": "far", "summary_text": null},
            ])
        );
    }
    let full =
        call!(library, walk, {"domain": "knowledge", "node_id": "port/boats", "depth": "full"});
    assert_eq!(
        full["children"][0],
        json!({"node_id": "port/boats/knots", "title": "Knots", "summary_text": "Ties."})
    );
    assert_eq!(
        full["full_text"],
        "Rope.\n--- context from: port/boats/knots ---\nBowline.\n<<wb:far>>"
    );
    let error =
        attempt!(library, walk, {"domain": "knowledge", "node_id": "boats/knots"}).unwrap_err();
    assert_eq!(error.hints, ["Did you mean 'port/boats/knots'?"]);
}

#[tokio::test]
async fn each_depth_of_a_lookup_adds_keys() {
    let library = library().await;
    let unit = async |depth: &str, dev: bool| {
        let reply = call!(library, agent_docs, {"path": "port/boats/knots", "query": "ignored", "depth": depth, "dev": dev, "recursive": "none"});
        assert_eq!((&reply["mode"], reply.get("results")), (&json!("lookup"), None));
        reply["unit"].clone()
    };
    let mut expected = json!({
        "path": "port/boats/knots", "kind": "directions", "name": "Knots", "description": "Ties.",
        "children": [], "parents": ["port/boats"], "tags": ["rope"], "scope": "system",
    });
    assert_eq!(unit("index", true).await, expected);
    let more = json!({"aliases": ["hitches"], "requires": [], "content": "Three will do.", "has_dev_notes": true, "owner": "Ada"});
    expected.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    assert_eq!(unit("summary", true).await, expected);
    expected["content"] = json!("Bowline.\n<<wb:far>>");
    assert_eq!(unit("full", false).await, expected);
    assert_eq!(unit("full", true).await["dev_notes"], "Draft.");
}

#[tokio::test]
async fn includes_nest_on_request_and_leave_a_comment_where_they_stop() {
    let library = library().await;
    library.save(&[("port/top.md", "<<wb:boats --recursive>>")]).await;
    let lines = async |path: &str, recursive: &str, max_depth: i32| {
        let reply = call!(library, agent_docs, {"path": path, "depth": "full", "recursive": recursive, "max_depth": max_depth});
        let lines = reply["unit"]["content"].as_str().unwrap().lines();
        lines.filter(|line| !line.starts_with("---")).collect::<Vec<_>>().join("|")
    };
    assert_eq!(lines("port/top", "default", -1).await, "Rope.|Bowline.|<<wb:far>>");
    assert_eq!(
        lines("port/boats", "all", -1).await,
        "Rope.|Bowline.|Far.|<!-- wb: boats is already included --> <!-- wb: absent was not found -->"
    );
    assert_eq!(
        lines("port/boats", "all", 1).await,
        "Rope.|Bowline.|<!-- wb: far is not included: the depth limit is reached -->"
    );
}

#[tokio::test]
async fn a_scope_is_whole_segments_and_filters_apply_before_the_cut() {
    let library = library().await;
    let paths = |reply: &Value| each(&reply["results"], "path");
    let browse = call!(library, agent_docs, {"scope": "port/boats"});
    assert_eq!(
        json!([browse["mode"], browse["scope"], browse["count"]]),
        json!(["browse", "port/boats/", 2])
    );
    assert_eq!(paths(&browse), json!(["port/boats/knots", "port/boats/stray"]));

    let search = call!(library, agent_docs, {"query": "rope", "scope": "port/boats/"});
    assert_eq!((&search["mode"], &search["count"]), (&json!("search"), &json!(3)));
    assert_eq!(
        paths(&call!(library, agent_docs, {"query": "rope", "kind": "concept", "top_n": 1})),
        json!(["port/boats"])
    );
    let exact = call!(library, agent_docs, {"query": "port/boats"});
    assert_eq!(
        (paths(&exact), each(&exact["results"], "score")),
        (json!(["port/boats"]), json!([1.0]))
    );

    let index = call!(library, agent_docs, {"kind": "system"});
    assert_eq!((&index["mode"], index["results"][0].get("content")), (&json!("index"), None));
    assert_eq!(paths(&index), json!(["port/boats/stray", "port/boatswain", "port/far"]));
    assert_eq!(call!(library, agent_docs, {"scope": "nowhere"})["results"], json!([]));
}

#[tokio::test]
async fn long_content_is_cut_and_a_long_listing_goes_on_in_pages() {
    let body = "Row on. ".repeat(6_000);
    let names = ["port/a.md", "port/b.md", "port/c.md", "port/d.md", "port/e.md"];
    let library = Library::of(&names.map(|name| (name, body.as_str()))).await;
    let lookup = call!(library, agent_docs, {"path": "port/a", "depth": "full"});
    assert_eq!(
        (&lookup["unit"]["truncated"], lookup["unit"]["content"].as_str().unwrap().len()),
        (&json!(true), 40_000)
    );
    assert!(lookup["warnings"][0].as_str().unwrap().contains("get_document"));

    let (mut paths, mut token) = (Vec::new(), json!(""));
    while token.is_string() {
        let page =
            call!(library, agent_docs, {"scope": "port", "depth": "full", "page_token": token});
        assert!(page.to_string().len() < 40_000);
        paths.extend(each(&page["results"], "path").as_array().unwrap().clone());
        token = page["next_page_token"].clone();
    }
    assert_eq!(json!(paths), json!(["port/a", "port/b", "port/c", "port/d", "port/e"]));
    assert!(
        attempt!(library, agent_docs, {"page_token": "x"})
            .unwrap_err()
            .message
            .starts_with("page_token")
    );
}
