use serde_json::json;

use crate::support::{Folder, metadata, text, time_of};

const LIST: &str = "---
type: list
---
- [ ] #todo Paint the hull [[n1|📓]] #projects/ketch 🆔 t-01 📅\u{A0}2026-06-01
\t* [x] Ask [[Ada Quay|Ada]] about https://x.test/#keel ⏫\u{FE0F} ✅ 2026-05-02 ^ref
> 1. [-] Oil 🔁 every 2 months on Monday winch [[missing|📓]]
- [/] Oil winch
- [link](https://x.test)

~~~
- [ ] fenced
~~~
";

fn vault() -> Folder {
    Folder::new("task_note")
        .with("tasks/list.md", LIST)
        .with("tasks/notes/n1.md", "---\ncreated: 2026-05-01\n---\n# Stale title\n\nTwo coats.")
        .with("tasks/notes/n2.md", "---\nstatus: snoozed\n---\n# Unlinked")
}

#[test]
fn every_task_and_every_note_is_one_document() {
    let found = vault().read();
    let rows = found
        .documents
        .iter()
        .map(|it| json!([it.title, metadata(it)["task_state"], metadata(it)["task_line"]]));
    assert_eq!(
        json!(rows.collect::<Vec<_>>()),
        json!([
            ["Paint the hull", "open", 4],
            ["Ask Ada about https://x.test/#keel", "done", 5],
            ["Oil winch", "cancelled", 6],
            ["Oil winch", "in_progress", 7],
            ["Unlinked", "snoozed", null],
        ])
    );
    assert_eq!(found.ids()[3], format!("{}~2", found.ids()[2]));
    assert_eq!(time_of(&found.documents[1]), "2026-05-02T00:00:00Z");
}

#[test]
fn a_task_and_its_note_are_two_views_of_one_document() {
    let found = vault().read();
    let task = found.get("task_note:n1");
    let views: Vec<_> = task.parts.iter().map(|part| (part.view.as_str(), part.weight)).collect();
    assert_eq!(views, [("", 0.0), ("body", 0.0), ("line", 2.0)]);
    assert_eq!((task.display_text.as_str(), task.project.as_str()), ("Two coats.", "ketch"));
    assert_eq!(
        (&metadata(task)["task_id"], &metadata(task)["due"]),
        (&json!("t-01"), &json!("2026-06-01"))
    );
}

#[test]
fn ticking_or_moving_a_task_keeps_its_id_and_a_changed_note_is_noticed() {
    let before = vault().read();
    let folder = vault().with(
        "tasks/list.md",
        LIST.replace("[x] Ask", "[ ] Ask").replace("- [ ] #", "\n\n- [x] #"),
    );
    assert_eq!(folder.read().ids(), before.ids());
    let fingerprints = folder.fingerprints();
    assert_ne!(folder.with("tasks/notes/n1.md", "Three coats.").fingerprints(), fingerprints);
}

#[test]
fn a_project_is_a_note_with_a_description_in_the_projects_folder() {
    let note = "---\nslug: ketch\nname: The Ketch\nstatus: paused\n---\n# Ketch\n\nRefit by June.";
    let mut folder = Folder::new("projects")
        .with("work-buddy/projects/boat.md", note)
        .with("work-buddy/projects/bare.md", "# Only a heading")
        .with("work-buddy/projects/old/deep.md", "Not flat.")
        .with("diary.md", "Not a project.");
    for _ in ["the vault", "its projects folder"] {
        let found = folder.read();
        assert_eq!(found.ids(), ["project:ketch:desc"]);
        let project = &found.documents[0];
        assert_eq!(
            (project.display_text.as_str(), text(project).as_str()),
            ("[ketch] Refit by June.", note)
        );
        assert_eq!(metadata(project)["status"], "paused");
        folder.root.path = folder.path("work-buddy/projects");
    }
}
