//! Summarises a session with its own sentences and most frequent words.
//!
//! A topic depends only on its own turns, so a session that grows changes only its last topic.

use super::{EXTRACTED, SESSIONS, Topic, Tree, keywords};
use crate::{
    conversation::session::{Role, Session, Turn},
    text::{first_chars, first_filled},
};

/// A topic ends at the first prompt after the least number of turns, or else at the greatest.
const LEAST_TURNS: usize = 20;
const MOST_TURNS: usize = 40;

const KEYWORDS: usize = 5;
const TITLE_WORDS: usize = 8;
const SENTENCE_WORDS: usize = 25;

/// A turn says what it is about early on; the rest is often pasted logs or code.
const LEAD_CHARS: usize = 1_000;

/// The first kind with a word in the root's text is the session's.
const ACTIVITIES: [(&str, &str); 6] = [
    ("debugging", "bug bugs broken crash crashes debug error errors failing fails fix why"),
    ("review", "audit critique review"),
    ("planning", "design outline plan planning roadmap"),
    ("implementation", "add build create implement migrate refactor rename update write"),
    ("journal", "diary journal"),
    ("research", "compare explain find how research what when where which"),
];

pub fn tree(session: &Session) -> Tree {
    let mut topics = Vec::new();
    let mut start = 0;
    while start < session.turns.len() {
        let rest = &session.turns[start..];
        let mut ends = LEAST_TURNS..MOST_TURNS.min(rest.len());
        let length =
            ends.find(|&end| rest[end].role == Role::User).unwrap_or(MOST_TURNS.min(rest.len()));
        topics.push(topic(&rest[..length], start, length < rest.len()));
        start += length;
    }
    let summary = first_words(&overview(session), SENTENCE_WORDS);
    let time = session.turns.iter().rev().find_map(|turn| turn.time).or(session.time);
    Tree {
        namespace: SESSIONS.to_owned(),
        item_id: session.id.clone(),
        activity_kind: activity_kind(&summary),
        model: EXTRACTED.to_owned(),
        project: session.project_name().to_owned(),
        generated_at: time,
        summary,
        topics,
        time,
    }
}

fn overview(session: &Session) -> String {
    let opening = opening(&session.turns);
    match session.title.trim_end_matches(['.', '…']) {
        title if opening.starts_with(title) => first_filled([opening, &session.id]).to_owned(),
        title => format!("{title}: {opening}").trim_end_matches([':', ' ']).to_owned(),
    }
}

/// The first prompt that has a subject, else the first words of anyone.
pub fn opening(turns: &[Turn]) -> &str {
    let prompts = turns.iter().filter(|turn| turn.role == Role::User).map(lead);
    let telling = prompts.filter(|prompt| keywords::candidates(prompt).nth(1).is_some());
    first_filled(telling.chain(turns.iter().map(lead)))
}

fn lead(turn: &Turn) -> &str {
    first_chars(&turn.text, LEAD_CHARS)
}

fn topic(turns: &[Turn], start: usize, finalized: bool) -> Topic {
    let weight = |turn: &Turn| if turn.role == Role::User { 2 } else { 1 };
    let keywords =
        keywords::heaviest(turns.iter().map(|turn| (lead(turn), weight(turn))), KEYWORDS);
    let tools = turns.iter().flat_map(|turn| &turn.tools).map(String::as_str);
    let title = first_words(first_filled([opening(turns)].into_iter().chain(tools)), TITLE_WORDS);
    Topic {
        summary: first_words(
            key_sentence(turns, &keywords, &title).unwrap_or(&title),
            SENTENCE_WORDS,
        ),
        turns: Some(start as i32..=(start + turns.len() - 1) as i32),
        time: turns.iter().rev().find_map(|turn| turn.time),
        title,
        keywords,
        finalized,
    }
}

/// The sentence with most of the keywords, of those that add to the title. The later one wins a
/// tie, as it tends to conclude.
fn key_sentence<'a>(turns: &'a [Turn], keywords: &[String], title: &str) -> Option<&'a str> {
    let sentences = turns.iter().flat_map(|turn| lead(turn).lines()).flat_map(sentences);
    let adds = |sentence: &&str| {
        sentence.contains(char::is_alphabetic) && !title.contains(sentence.trim())
    };
    sentences.filter(adds).max_by_key(|sentence| {
        let lowered = sentence.to_lowercase();
        keywords.iter().filter(|keyword| lowered.contains(keyword.as_str())).count()
    })
}

fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    line.split_inclusive(move |next: char| {
        let ends = matches!((previous, next), ('.' | '?' | '!', ' ') | (_, '。' | '？' | '！'));
        previous = next;
        ends
    })
}

/// At most `count` words, and for scripts that use no spaces about as many characters.
pub fn first_words(text: &str, count: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(count + 1).collect();
    let kept = words[..words.len().min(count)].join(" ");
    match first_chars(&kept, count * 12) {
        start if start.len() < kept.len() || words.len() > count => format!("{start}…"),
        _ => kept,
    }
}

fn activity_kind(summary: &str) -> Option<&'static str> {
    let lowered = summary.to_lowercase();
    let has = |cue: &str| lowered.split(|c: char| !c.is_alphabetic()).any(|word| word == cue);
    ACTIVITIES.iter().find(|(_, cues)| cues.split(' ').any(has)).map(|(kind, _)| *kind)
}
