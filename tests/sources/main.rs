//! Every source and navigation tool, through the built binary: from a shell, and over MCP.

#[path = "../harness/mod.rs"]
mod harness;

mod lifetime;
mod navigation;
mod reading;

use harness::Sandbox;
use serde_json::json;

const SESSION: &str = "5eaf00d1-0000-4000-8000-000000000001";

fn transcript(turns: &[&str]) -> String {
    let lines = turns.iter().zip(["user", "assistant"].iter().cycle()).map(|(words, role)| {
        let message = json!({"role": role, "content": words});
        let time = "2024-05-04T08:00:00Z";
        format!(
            "{}\n",
            json!({"type": role, "cwd": "/srv/ferry", "timestamp": time, "message": message})
        )
    });
    lines.collect()
}

/// Indexes one old item in each source. All of them mention a dinghy.
async fn fill(sandbox: &Sandbox) {
    let turns = ["Why does the dinghy leak?", "A seam has split near the transom."];
    sandbox.write(&format!("chats/projects/-srv-ferry/{SESSION}.jsonl"), transcript(&turns));
    sandbox
        .write("port/fleet.md", "---\ndescription: Our boats.\ndate: 2024-05-04\n---\nOne dinghy.");
    sandbox.write("port/oars.md", "---\nparents: fleet\ndate: 2024-05-04\n---\nTwo, of ash.");
    sandbox.write(
        "vault/list.md",
        "# Jobs\n\n- [ ] Pay the dentist for the dinghy 🆔 t1 ➕ 2024-05-04",
    );
    sandbox.write("vault/projects/refit.md", "---\ndate: 2024-05-04\n---\nVarnish the dinghy.");
    let page = json!({"name": "Dinghy parts", "url": "https://parts.test/", "date_added": "13359283200000000"});
    sandbox.write(
        "browser/Default/Bookmarks",
        json!({"roots": {"other": {"children": [page]}}}).to_string(),
    );
    let roots = [
        ("chats", "conversation"),
        ("port", "docs"),
        ("vault", "task_note"),
        ("vault/projects", "projects"),
        ("browser", "chrome"),
    ];
    for (path, source) in roots {
        sandbox.ok(&["index", path, "--source", source]).await;
    }
}
