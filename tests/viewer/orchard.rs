//! A small co-operative's notes, a conversation, and a report on them whose sources have moved on.

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const FROST: &str = "# Frost damage, spring 2026

Written after the walk of 14 April, with the figures from the packing shed added in October.

## What happened

Two clear nights on 9 and 10 April took the valley floor down to -4.5 °C, in full blossom.
The unprotected blocks lost 38% of their flowers, and the lowest rows nearly all of them.

## What helped

Blocks under the two wind machines lost only 9% of their flowers.
Sprinklers did as well against frost, but the pond ran dry at four in the morning on the second night.

| block | protection | flowers lost |
|---|---|---|
| North | wind machine | 9% |
| Mill | sprinklers | 12% |
| Brook | none | 38% |

## Next spring

Test the frost alarms in March, and keep the grass short under the trees.
";
const QUOTATION: &str = "# Supplier quotation

From Hartley & Daughter, for frost protection at the Brook block.

A third wind machine costs £31,000, installed before March.
Servicing is included for the first two seasons.
";
const CHART: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" width="560" height="132" font-family="Inter, sans-serif" font-size="13" fill="#313945">
<text y="27">Wind machine</text><rect x="110" y="10" width="95" height="24" rx="3" fill="#2f6fb5"/><text x="213" y="27">9%</text>
<text y="71">Sprinklers</text><rect x="110" y="54" width="126" height="24" rx="3" fill="#2f6fb5"/><text x="244" y="71">12%</text>
<text y="115">No protection</text><rect x="110" y="98" width="400" height="24" rx="3" fill="#c9772b"/><text x="518" y="115">38%</text></svg>"##;
const TURNS: [&str; 6] = [
    "Can you pull together what the April frost cost us?",
    "I will start from the walk notes, and then look at the packing shed's weights.",
    "Good. We also need to decide about the Brook block before winter.",
    "Brook is the only block with no frost protection. I will compare it with North and Mill.",
    "Remember that the neighbours agreed to night running of the machines, if we warn them by six.",
    "Noted. On these figures a third machine would pay for itself in about four seasons.",
];

/// Returns the id of the report.
pub async fn plant(sandbox: &Sandbox) -> String {
    sandbox.write("handbook/frost-2026.md", FROST);
    sandbox.write("handbook/quotation.md", QUOTATION);
    sandbox.write(
        "handbook/pond.md",
        "# The pond\n\nFull, the pond feeds the sprinklers for eleven hours of frost.\n",
    );
    let turn = |(at, text): (usize, &&str)| {
        let (role, time) = (["user", "assistant"][at % 2], format!("2026-10-12T09:1{at}:00Z"));
        let message = json!({"role": role, "content": text});
        format!(
            "{}\n",
            json!({"type": role, "sessionId": "c41", "uuid": at.to_string(), "cwd": "/orchard", "timestamp": time, "message": message})
        )
    };
    sandbox
        .write("chats/orchard/c41.jsonl", TURNS.iter().enumerate().map(turn).collect::<String>());
    sandbox.ok(&["index", "handbook"]).await;
    sandbox.ok(&["index", "chats", "--source", "conversation"]).await;

    let mcp = sandbox.mcp(&[]).await;
    for (title, tag) in [
        ("Pear varieties for the new planting", "planting"),
        ("Cold store running costs", "costs"),
        ("Pickers' housing, 2026 season", "people"),
    ] {
        mcp.call("create_report", json!({"title": title, "tags": [tag]})).await;
    }
    let chat = mcp
        .find(json!({"query": "neighbours", "source": "conversation", "method": "keyword"}))
        .await
        .remove(0);
    let finding = |id: &str, importance: i32, summary: &str, doc_id: &str, quote: &str| json!({"insight_id": id, "summary": summary, "importance": importance, "citations": [{"doc_id": doc_id, "quote": quote}]});
    let weights = json!({"source": "query", "description": "Packed weight by block", "provider": "shed", "execution_id": "run_0413"});
    let sections: Value = json!([
        {"section_id": "case", "title": "The case for it", "content": "Frost took a third of the Brook block's blossom. A machine there would have saved most of it.", "insights": [
            finding("saves", 9, "Wind machines cut frost losses by three quarters", "docs:handbook/frost-2026", "Blocks under the two wind machines lost only 9% of their flowers."),
            finding("price", 8, "A third machine fits within this year's budget", "docs:handbook/quotation", "A third wind machine costs £31,000, installed before March."),
            finding("payback", 6, "It should pay for itself within five years", &chat, "a third machine would pay for itself in about four seasons"),
        ]},
        {"section_id": "losses", "title": "Losses by block", "content": "| Block | Packed, t | Against 2025 |\n|---|--:|--:|\n| North | 41 | -4% |\n| Mill | 37 | -7% |\n| Brook | 22 | -35% |", "insights": [
            {"insight_id": "brook", "summary": "Brook packed twelve tonnes less than last year", "importance": 7, "citations": [weights]},
        ]},
        {"section_id": "risks", "title": "Risks", "content": "Noise is the main objection, and it seems to be settled.", "insights": [
            finding("noise", 5, "The neighbours accept night running", &chat, "the neighbours agreed to night running of the machines"),
            finding("water", 4, "Sprinklers cannot cover two nights in a row", "docs:handbook/pond", "the pond feeds the sprinklers for eleven hours"),
        ]},
    ]);
    let about = "What the April frost cost, and whether to protect the Brook block.";
    let report = json!({"title": "Should we buy a third wind machine?", "description": about, "tags": ["frost", "costs"], "initial_sections": sections});
    let id = mcp.call("create_report", report).await["report_id"].as_str().unwrap().to_owned();
    let chart = json!({"type": "attach_chart", "chart_path": sandbox.write("losses.svg", CHART), "insight_ids": ["brook"], "description": "Flowers lost in April, by protection"});
    let correction = json!({"type": "replace_text", "section_id": "case", "old": "a third", "new": "over a third"});
    let reworded = json!({"type": "modify_insight", "insight_id": "payback", "summary": "It should pay for itself within four seasons"});
    for (why, operations) in [
        ("Chart the losses", json!([chart])),
        ("Match the wording to the figures", json!([correction, reworded])),
    ] {
        let edit = json!({"report_selector": id, "instruction": why, "operations": operations});
        assert_eq!(mcp.call("evolve_report_batch", edit).await["status"], "success");
    }

    sandbox.write(
        "handbook/quotation.md",
        QUOTATION.replace("31,000", "36,500").replace("March", "May"),
    );
    std::fs::remove_file(sandbox.path("handbook/pond.md")).unwrap();
    sandbox.ok(&["index"]).await;
    let corrected = json!({"query": "within four seasons", "method": "substring"});
    eventually("the report is indexed", async || !mcp.find(corrected.clone()).await.is_empty())
        .await;
    id
}
