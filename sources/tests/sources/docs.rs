use dossier_proto::search::Document;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::{Folder, metadata, text, time_of};

fn note(content: impl AsRef<[u8]>) -> Document {
    Folder::new("docs").with("tide_notes.md", content).read().get("docs:tide_notes").clone()
}

#[test]
fn front_matter_gives_the_fields_their_weights() {
    let mut folder = Folder::new("docs").with(
        "boats/mooring.md",
        "---\nname: Mooring-lines\nkind: directions\ndescription: Tying up.\ntags: rope\n\
         parents: [boats]\ndate: 2025-06-01\n---\nDouble the springs.\n",
    );
    folder.root.name = "port".into();
    let found = folder.read();
    let document = found.get("docs:port/boats/mooring");
    let labels: Vec<_> = document.labels.iter().map(|it| (it.text.as_str(), it.weight)).collect();
    assert_eq!(
        labels,
        [("Mooring lines", 3.0), ("Tying up.", 2.5), ("mooring", 1.0), ("rope", 2.0)]
    );
    assert_eq!(document.display_text, "[directions] port/boats/mooring: Tying up.");
    assert_eq!(time_of(document), "2025-06-01T00:00:00Z");
    assert_eq!(metadata(document)["parents"], json!(["port/boats"]));
    assert_eq!(metadata(document)["file_path"], json!(folder.path("boats/mooring.md")));
    assert_eq!(document.parts[1].text, "Double the springs.");
}

#[test]
fn a_title_is_the_name_else_the_first_heading_else_the_file_name() {
    assert_eq!(note("---\ntitle: 1.10\n---\n# Other").title, "1.10");
    assert_eq!(note("---\ntitle: No\n---").title, "No");
    assert_eq!(note("```\n# comment\n```\n\n# The `ebb` *tide*").title, "The ebb tide");
    let untitled = note("Plain words.");
    assert_eq!((untitled.title.as_str(), untitled.topic.as_str()), ("tide_notes", ""));
}

#[test]
fn f23_numbers_as_tags_byte_order_marks_and_utf16_are_read() {
    assert_eq!(note("---\ntags: [2024, 007, a]\n---\n").tags, ["2024", "007", "a"]);
    let windows = "\u{FEFF}---\r\nname: Bouée\r\n---\r\nRed to port.\r\n";
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for document in [note(windows), note(utf16)] {
        assert_eq!(document.title, "Bouée");
        assert_eq!(text(&document), "---\nname: Bouée\n---\nRed to port.");
    }
    assert_eq!(text(&note("padded field\0")), "padded field\u{FFFD}");
    assert_eq!(text(&note(b"caf\xE9 open")), "caf\u{FFFD} open");
}

#[test]
fn f23_front_matter_that_is_unclosed_invalid_or_too_deep_is_text() {
    let deep = format!("---\nname: x\nlist: {}{}\n---\nbody", "[".repeat(5_000), "]".repeat(5_000));
    for content in
        ["---\nname: x\nbody", "---\nname: a: b\n---\nbody", "---\n- a\n---\nbody", &deep]
    {
        let document = note(content);
        assert_eq!((document.title.as_str(), document.parts.len()), ("tide_notes", 1));
        assert_eq!(text(&document), content);
    }
}

#[test]
fn tags_come_from_prose_but_not_from_code_links_or_numbers() {
    let content =
        "---\ntags: a, b\n---\n#b #sea/north, see x.org/#top, [y](#y), `#c` and #12\n```\n#d\n```";
    assert_eq!(note(content).tags, ["a", "b", "sea/north"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_parts_are_exactly_the_lines_of_the_file(
        lines in prop::collection::vec("---|---|name: é|# 海||[a-z ]{0,9}", 0..7),
        line_break in "\n|\r\n",
    ) {
        let content: String = lines.iter().flat_map(|line| [line, &line_break]).cloned().collect();
        prop_assert_eq!(text(&note(content)), lines.join("\n"));
    }
}
