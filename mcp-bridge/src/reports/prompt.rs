//! The prompt that teaches the research-and-report loop.

use rmcp::{
    ErrorData,
    model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role},
};

const NAME: &str = "research_report";
const TOPIC: &str = "topic";
const DESCRIPTION: &str = "Research a question, and keep the findings in a living report";

const STEPS: &str = "\
Work in this loop, and keep what you learn in a Dossier report as you go.

1. Call search_report with a few words of the topic. If a report fits, read it with get_report and \
build on it. If none does, call create_report.
2. Gather evidence: with find and get_document, and any other tools you have. Read a passage in \
context before you rely on it.
3. Record each finding at once with evolve_report: one claim for each insight, an importance from 0 \
to 10, and a citation for every source: its doc_id and an exact quote. Keep what other tools \
gave you with put_document, to quote that too. Say why in `instruction`.
4. When evidence contradicts a finding, correct it with replace_text, or set its status to `killed`. \
If an edit was a mistake, find it with manage_report's `history`, and `revert` it.
5. Repeat from 2 until the question is answered. Then write each section's prose, and the summary \
last.
6. Call validate_report, and put right what it finds. Then call render_report, and give me the \
file's path with the three findings that matter most.

Cite only what you have seen, and say what you could not find out.";

pub fn list() -> Vec<Prompt> {
    let topic =
        PromptArgument::new(TOPIC).with_description("The question or subject").with_required(false);
    vec![Prompt::new(NAME, Some(DESCRIPTION), Some(vec![topic])).with_title("Research and report")]
}

pub fn get(request: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    if request.name != NAME {
        return Err(ErrorData::invalid_params(
            format!("Unknown prompt; the only one is '{NAME}'"),
            None,
        ));
    }
    let topic = request.arguments.as_ref().and_then(|arguments| arguments.get(TOPIC)?.as_str());
    let opening = match topic.map(str::trim).filter(|topic| !topic.is_empty()) {
        Some(topic) => format!("Research this: {topic}"),
        None => "Research the question that we have been discussing, or ask me for one.".to_owned(),
    };
    let message = PromptMessage::new_text(Role::User, format!("{opening}\n\n{STEPS}"));
    Ok(GetPromptResult::new(vec![message]).with_description(DESCRIPTION))
}
