use serde_json::{Value, json};

use crate::support::{Folder, line, lines, metadata, text};

#[test]
fn every_session_gets_a_root_and_topics_that_are_labelled_as_extracted() {
    let exchange =
        |prompt: &str, reply: &str| [line("user", json!(prompt)), line("assistant", json!(reply))];
    let pumps =
        exchange("Why does the bilge pump stall?", "Hm. The bilge pump has a worn impeller.");
    let sails = exchange("Order canvas for the mainsail", "The mainsail canvas is ordered.");
    let records: Vec<Value> = [vec![pumps; 10], vec![sails; 2]].concat().concat();
    let found = Folder::new("conversation").with("s1.jsonl", lines(&records)).read();
    let [root, first, second] =
        [0, 1, 2].map(|n| found.get(&format!("conversation_session:s1:n{n}")));

    assert_eq!((root.title.as_str(), text(root).as_str()), ("", "Why does the bilge pump stall?"));
    assert_eq!(metadata(root)["extra"], json!({"activity_kind": "debugging"}));
    assert_eq!(
        (&metadata(root)["model"], &metadata(root)["source_ref"]),
        (&json!("extractive"), &Value::Null)
    );
    assert_eq!(text(first), "The bilge pump has a worn impeller.");
    assert_eq!(metadata(first)["source_ref"], json!({"span_start": 0, "span_end": 19}));
    assert_eq!(metadata(first)["extra"]["finalized"], true);
    assert_eq!(second.title, "Order canvas for the mainsail");
    assert_eq!(
        metadata(second)["extra"]["keywords"],
        json!(["canvas", "mainsail", "order", "ordered"])
    );
    assert_eq!(metadata(second)["parent_id"], "conversation_session:s1:0");
    assert!(second.item_id == "conversation_session:s1" && second.parts[0].by_agent);
}

#[test]
fn a_long_prompt_gives_a_short_root_and_title() {
    let prompt = line("user", json!("harbour dues ".repeat(500)));
    let found = Folder::new("conversation").with("s1.jsonl", lines(&[prompt])).read();
    assert_eq!(text(found.get("conversation_session:s1:n0")).split(' ').count(), 25);
    assert_eq!(found.get("conversation_session:s1:n1").title.split(' ').count(), 8);
}
