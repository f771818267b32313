use dossier_sources::list;
use serde_json::json;

use crate::support::{Folder, database, metadata, time_of};

/// The lock is the one that a running browser holds.
const HISTORY: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    CREATE TABLE urls (id INTEGER PRIMARY KEY, url, title, visit_count, last_visit_time, hidden);
    CREATE TABLE visits (id INTEGER PRIMARY KEY, url, visit_time, transition);
    INSERT INTO urls VALUES
        (1, 'https://port.test/a/b', 'Berths', 1, 13422355200000001, 0),
        (2, 'http://port.test/a/b/#fees', 'Berths', 1, 13422355260000000, 0),
        (3, 'https://port.test/a_b', NULL, 0, 0, 0),
        (4, 'https://ads.test/', 'noise', 0, 0, 1),
        (5, 'chrome://flags', 'noise', 1, 0, 0),
        (6, 'https://me:noise@bank.test:8443/in?token=noise&page=2', 'Statement', 1, 0, 0);
    INSERT INTO visits VALUES (1, 1, 13422355200000001, -1610612736), (2, 2, 13422355260000000, 1),
        (3, 1, 13000000000000000, 3);";

#[test]
fn f17_a_locked_history_gives_one_document_for_each_distinct_page() {
    let folder = Folder::new("chrome").with("Default/Login Data", "noise");
    let _running = database(&folder.path("Default/History"), HISTORY);
    let found = folder.read();
    assert_eq!(
        found.ids(),
        ["bank.test:8443/in?token=[redacted]&page=2", "port.test/a/b", "port.test/a_b"]
    );
    let page = found.get("port.test/a/b");
    assert_eq!(page.display_text, "Berths (port.test)");
    assert_eq!(time_of(page), "2026-05-04T08:01:00Z");
    assert_eq!(metadata(page)["first_seen"], "2026-05-04T08:00:00.000001Z");
    assert_eq!(metadata(page)["snapshot_count"], 2);
    assert_eq!(found.get("port.test/a_b").time, None);
    assert!(!found.mentions("noise"));
}

#[test]
fn f17_long_addresses_that_differ_at_the_end_are_distinct_bookmarks() {
    let link =
        |end| json!({"name": "Chart", "url": format!("https://sea.test/{}{end}", "x".repeat(300))});
    let nodes =
        json!([{"name": "Sailing", "children": [link(1), link(2), {"url": "javascript:void(0)"}]}]);
    let bookmarks = json!({"roots": {"other": {"children": nodes}, "version": "1"}});
    let folder = Folder::new("chrome").with("Profile 1/AccountBookmarks", bookmarks.to_string());
    let found = folder.with("Profile 1/Bookmarks", "{cut").read();
    assert_eq!(found.documents.len(), 2);
    assert!(found.documents.iter().all(|page| page.doc_id.len() < 220 && page.tags == ["Sailing"]));
    assert!(found.problems[0].starts_with("Bookmarks: "));
}

#[test]
fn skip_rules_match_the_site_the_title_or_both() {
    let mut folder = Folder::new("chrome");
    let _running = database(&folder.path("History"), HISTORY);
    for (rule, left) in [
        (r"^https?://PORT\.test$", 1),
        ("title:statement", 2),
        ("port title:berth", 2),
        ("bank title:berth", 3),
    ] {
        folder.root.excludes = vec![rule.into()];
        assert_eq!(folder.read().documents.len(), left, "{rule}");
    }
    folder.root.excludes = vec!["*.test".into()];
    assert!(list(&folder.root).unwrap_err().message.starts_with("Invalid exclude"));
}

#[test]
fn a_damaged_history_is_an_error_so_that_its_pages_are_kept() {
    let found = Folder::new("chrome").with("Default/History", "not a database ".repeat(99)).read();
    assert!(
        found.problems[0].starts_with("Default: cannot read the database History"),
        "{:?}",
        found.problems
    );
}
