//! Searching inside one session.

use std::collections::BTreeMap;

use dossier_proto::{Caller, Candidate, Error, ErrorKind, Result, search::*};

use super::{
    Facts,
    limits::{REPLY_BYTES, cut, fair_length},
    method_name,
};
use crate::{Search, find::Query};

pub const CONVERSATION: &str = "conversation";

const DEFAULT_SPANS: i32 = 5;
const MAX_NAMED_SESSIONS: usize = 5;

/// A span is shown only if it can have this much of the reply, half of it for its keys.
const LEAST_SPAN_BYTES: usize = 1_200;

impl Search {
    pub(super) async fn search_session(
        &self,
        request: SessionSearchRequest,
        caller: Caller,
    ) -> Result<SessionSearchResponse> {
        self.enter(CONVERSATION, &caller).await?;
        let SessionSearchRequest { session_id, query, method, top_k } = request;
        let request = FindRequest {
            query,
            method,
            top_k: top_k.or(Some(DEFAULT_SPANS)),
            ..Default::default()
        };
        let query = Query::new(request, caller, self.settings.recency)?;
        let id = self.whole_session_id(session_id.trim()).await?;
        let matches = self.matching_spans(&id, query, REPLY_BYTES).await?;
        Ok(SessionSearchResponse { matches: Some(matches.ok_or_else(|| no_session(&id))?) })
    }

    /// The first span of the session that has exactly this id.
    pub(super) async fn first_span(&self, id: &str) -> Result<Option<Document>> {
        let span = self.store.document(&format!("{id}:0")).await?;
        Ok(span.filter(|span| span.source == CONVERSATION))
    }

    async fn whole_session_id(&self, start: &str) -> Result<String> {
        if start.is_empty() {
            return Err(Error::invalid("session_id must not be empty").hint(WHERE_IDS_ARE));
        }
        if self.first_span(start).await?.is_some() {
            return Ok(start.to_owned());
        }
        // The start of a doc_id also takes in `{id}:` and the doc_id of a span.
        let snapshot = self.index.snapshot();
        let mut sessions = self.listed(&snapshot, CONVERSATION, start, Vec::new())?;
        sessions.dedup_by_key(|address| snapshot.doc(*address).item);
        let mut named = Vec::new();
        for &address in sessions.iter().take(MAX_NAMED_SESSIONS) {
            let Document { item_id, title, .. } = snapshot.head(address)?.document;
            named.push(Candidate { id: item_id, title });
        }
        match named.as_slice() {
            [] => Err(no_session(start)),
            [only] => Ok(only.id.clone()),
            several => {
                let ids: Vec<&str> = several.iter().map(|session| session.id.as_str()).collect();
                let message = format!(
                    "{} sessions start with '{start}', such as {}",
                    sessions.len(),
                    ids.join(", ")
                );
                Err(Error::new(ErrorKind::Ambiguous, message)
                    .hint("Give more of the session_id")
                    .with_candidates(named))
            }
        }
    }

    /// The spans that match, in about `room` bytes; or nothing if there is no such session.
    pub(super) async fn matching_spans(
        &self,
        id: &str,
        query: Query,
        room: usize,
    ) -> Result<Option<SessionMatches>> {
        let (text, method) = (query.text.clone(), method_name(query.method).to_owned());
        let item = Some((CONVERSATION.to_owned(), id.to_owned()));
        let query = Query { source: Some(CONVERSATION.to_owned()), item, passages: 1, ..query };
        let FindResponse { hits, mut warnings, .. } = self.rank(query).await?;
        let spans = self.store.item(CONVERSATION, id).await?;
        let Some(metadata) = facts_of(&spans) else { return Ok(None) };

        let with_turns =
            |hit: Hit| Some(span_hit(spans.iter().find(|span| span.doc_id == hit.doc_id)?, hit));
        let mut hits: Vec<SpanHit> = hits.into_iter().filter_map(with_turns).collect();
        warnings.extend(fit(&mut hits, room));
        let warning = warnings.join(" ");
        Ok(Some(SessionMatches { metadata: Some(metadata), query: text, method, hits, warning }))
    }
}

const WHERE_IDS_ARE: &str =
    "Use the metadata.session_id of a hit from find with source 'conversation'";

fn no_session(id: &str) -> Error {
    Error::not_found(format!("No indexed session has an id that starts with '{id}'"))
        .hint(WHERE_IDS_ARE)
        .hint("Transcripts are read once the user has run `dossier index --source conversation`")
}

fn turns(span: &Document) -> impl Iterator<Item = (&Turn, &String)> {
    span.parts.iter().filter_map(|part| Some((part.turn.as_ref()?, &part.text)))
}

fn span_hit(span: &Document, hit: Hit) -> SpanHit {
    let messages = turns(span).map(|(turn, text)| SpanMessage {
        index: turn.index,
        role: turn.role.clone(),
        text: text.clone(),
        tools: turn.tools.clone(),
        timestamp: turn.time,
        truncated: false,
    });
    let messages: Vec<_> = messages.collect();
    let ends = messages.first().zip(messages.last());
    SpanHit {
        doc_id: hit.doc_id,
        span_index: span.ordinal,
        score: hit.score,
        turn_range: ends.map(|(first, last)| vec![first.index, last.index + 1]).unwrap_or_default(),
        messages,
        passage: hit.passage,
    }
}

/// Drops the last hits and cuts the longest turns until all fits, and says what it did.
fn fit(hits: &mut Vec<SpanHit>, room: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    let most = (room / LEAST_SPAN_BYTES).max(1);
    if hits.len() > most {
        warnings.push(format!(
            "Only the best {most} of {} spans fit; find with this session as scope lists them all.",
            hits.len()
        ));
        hits.truncate(most);
    }
    let lengths = hits.iter().flat_map(|hit| &hit.messages).map(|message| message.text.len());
    let keys = hits.len() * LEAST_SPAN_BYTES / 2;
    let length = fair_length(lengths.collect(), room.saturating_sub(keys));
    for SpanHit { messages, passage, .. } in hits {
        messages.iter_mut().for_each(|message| message.truncated = cut(&mut message.text, length));
        passage
            .take_if(|passage| messages.iter().any(|message| message.text.contains(&passage.text)));
    }
    if length < usize::MAX {
        warnings.push(
            "Long turns are truncated; get_document with a hit's doc_id has them whole.".into(),
        );
    }
    warnings
}

fn facts_of(spans: &[Document]) -> Option<SessionFacts> {
    let (first, last) = (spans.first()?, spans.last()?);
    let facts = Facts::of(&first.metadata);
    let all_turns = || spans.iter().flat_map(turns).map(|(turn, _)| turn);
    let mut tools_summary = BTreeMap::new();
    for tool in all_turns().flat_map(|turn| &turn.tools) {
        *tools_summary.entry(tool.clone()).or_default() += 1;
    }
    let seconds = || all_turns().filter_map(|turn| Some(turn.time?.seconds));
    let duration = seconds().min().zip(seconds().max()).map(|(start, end)| duration(end - start));
    Some(SessionFacts {
        session_id: first.item_id.clone(),
        native_session_id: facts.text("native_session_id"),
        harness_id: facts.text("harness_id"),
        provider_id: facts.text("provider_id"),
        project_name: facts.text("project_name"),
        project_slug: facts.text("project_slug"),
        cwd: facts.text("cwd"),
        message_count: all_turns().count() as i32,
        duration: duration.unwrap_or_default(),
        start_time: facts.time("start_time"),
        end_time: Facts::of(&last.metadata).time("end_time"),
        tools_summary,
        title: first.title.clone(),
        parent_session_id: facts.text("parent_session_id"),
    })
}

fn duration(seconds: i64) -> String {
    match (seconds / 3_600, seconds / 60 % 60) {
        (0, 0) => format!("{seconds}s"),
        (0, minutes) => format!("{minutes}m"),
        (hours, 0) => format!("{hours}h"),
        (hours, minutes) => format!("{hours}h {minutes}m"),
    }
}
