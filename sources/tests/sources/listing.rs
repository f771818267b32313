use std::fs;

use dossier_sources::{Root, list};
use serde_json::json;

use crate::support::{Folder, text};

#[test]
fn files_with_similar_names_are_distinct_documents() {
    let names = ["trip plan.md", "trip_plan.md", "trip-plan.md", "Trip-Plan 2.md", "trip-plan.txt"];
    let mut folder = names.iter().fold(Folder::new("docs"), |folder, name| folder.with(name, name));
    folder.root.name = "notes".into();
    let found = folder.read();
    for name in names {
        assert_eq!(text(found.get(&format!("docs:notes/{}", name.trim_end_matches(".md")))), name);
    }
}

#[test]
fn ignored_hidden_and_scratch_files_are_passed_over_outside_a_repository_too() {
    let names = ["kept.md", "out/a.md", "b.draft.md", ".trash/c.md", "~$d.docx", "e.md~", "f.png"];
    let folder = Folder::new("docs").with(".gitignore", "out/\n*.draft.md\n");
    let found = names.iter().fold(folder, |folder, name| folder.with(name, "words")).read();
    assert_eq!(found.ids(), ["docs:kept"]);
    assert_eq!(found.problems, [""; 0]);
}

#[test]
fn ignore_rules_from_above_hold_unless_they_hide_the_root_itself() {
    let mut folder = Folder::new("docs")
        .with(".git/HEAD", "")
        .with("manual/a.md", "")
        .with("manual/b.gen.md", "");
    folder.root.path = folder.path("manual");
    let folder = folder.with(".gitignore", "*.gen.md");
    assert_eq!(folder.read().ids(), ["docs:a"]);
    assert_eq!(folder.with(".gitignore", "*").read().ids(), ["docs:a", "docs:b.gen"]);
}

#[test]
fn globs_choose_files_of_any_kind_and_excludes_remove_them() {
    let names = ["a.md", "src/b.rs", "src/old/c.rs", "logs/d.log", "made.rs"];
    let folder = Folder::new("docs").with(".gitignore", "made.rs").with("logs/core", "\0\u{1}");
    let mut folder = names.iter().fold(folder, |folder, name| folder.with(name, "words"));
    folder.root.globs = vec!["*.rs".into(), "logs".into()];
    folder.root.excludes = vec!["old/".into()];
    let found = folder.read();
    assert_eq!(found.ids(), ["docs:logs/d.log", "docs:src/b.rs"]);
    assert_eq!(found.problems, ["core: it is not text: it holds NUL bytes"]);

    folder.root.globs = vec!["{a".into()];
    assert!(list(&folder.root).unwrap_err().message.starts_with("Invalid glob"));
}

#[cfg(unix)]
#[test]
fn links_are_reported_and_never_followed() {
    let outside = Folder::new("docs").with("secret.md", "words");
    let folder = Folder::new("docs").with("sub/a.md", "words");
    let far = outside.path("secret.md");
    let links = [
        ("sub/up", ".."),
        ("self.md", "self.md"),
        ("gone.md", "nothing"),
        ("far.md", far.to_str().unwrap()),
    ];
    for (link, target) in links {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    let found = folder.read();
    assert_eq!(found.ids(), ["docs:sub/a"]);
    let expected = [
        "far.md: this link leaves",
        "gone.md: this link leads nowhere",
        "self.md: this link leads nowhere",
        "up: this link is not followed",
    ];
    assert_eq!(found.problems.len(), expected.len());
    assert!(
        found.problems.iter().zip(expected).all(|(it, start)| it.starts_with(start)),
        "{:?}",
        found.problems
    );
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_unicode_keep_distinct_ids() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let folder = Folder::new("docs");
    for name in [b"caf\xE8.md", b"caf\xE9.md"] {
        fs::write(folder.root.path.join(OsStr::from_bytes(name)), "words").unwrap();
    }
    assert_eq!(folder.read().ids(), ["docs:caf%E8", "docs:caf%E9"]);
}

#[test]
fn an_absent_root_is_an_error_and_a_file_is_a_root() {
    let mut folder = Folder::new("docs").with("memo.weird", "words");
    folder.root.path = folder.path("unmounted");
    assert!(list(&folder.root).unwrap_err().message.contains("unmounted"));
    folder.root.path = folder.path("memo.weird");
    assert_eq!(folder.read().ids(), ["docs:memo.weird"]);
}

#[test]
fn a_fingerprint_changes_with_its_file_and_not_by_reading_it() {
    let folder = Folder::new("docs").with("a.md", "one");
    let before = folder.fingerprints();
    folder.read();
    assert_eq!(folder.fingerprints(), before);
    assert_ne!(folder.with("a.md", "three").fingerprints(), before);
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let folder = Folder::new("docs");
    fs::File::create(folder.path("huge.txt")).unwrap().set_len(33 << 20).unwrap();
    assert_eq!(folder.read().problems, ["huge.txt: the file is over the limit of 32 MiB"]);
}

#[test]
fn a_root_defaults_to_docs_and_refuses_unknown_keys_and_sources() {
    let mut root: Root = serde_json::from_value(json!({"name": "n", "path": "."})).unwrap();
    assert_eq!(json!(root), json!({"name": "n", "path": ".", "source": "docs"}));
    assert!(serde_json::from_value::<Root>(json!({"name": "n", "path": ".", "glob": []})).is_err());
    root.source = "chrom".into();
    assert_eq!(list(&root).unwrap_err().hints, ["Did you mean 'chrome'?"]);
}
