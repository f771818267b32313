//! `GetDocument`: a bounded range of a document's lines.

use dossier_proto::{
    Caller, Error, Result,
    search::{Document, GetDocumentRequest, GetDocumentResponse},
};

use crate::{Search, text::first_chars};

const MAX_CHARS: usize = 20_000;

impl Search {
    pub(crate) async fn read_lines(
        &self,
        request: GetDocumentRequest,
        caller: &Caller,
    ) -> Result<GetDocumentResponse> {
        let from_one =
            |name, value: Option<i32>| Error::check_range(name, value.unwrap_or(1), 1..=i32::MAX);
        let start_line = from_one("start_line", request.start_line)?;
        let start_column = from_one("start_column", request.start_column)?;
        let end_line = request.end_line.unwrap_or(i32::MAX);
        let end_line = Error::check_range("end_line", end_line, start_line..=i32::MAX)?;

        let document = self.store.document(&request.doc_id).await?;
        let document = document.filter(|document| caller.may_see(&document.source));
        let document = document.ok_or_else(|| no_document(&request.doc_id))?;
        let lines = lines(&document);
        let total_lines = lines.len() as i32;
        Error::check_range("start_line", start_line, 1..=total_lines.max(1))?;

        let mut reply = GetDocumentResponse {
            start_line,
            end_line: start_line,
            total_lines,
            ..Default::default()
        };
        let mut room = if request.whole { usize::MAX } else { MAX_CHARS };
        for (number, &line) in (start_line..=end_line).zip(&lines[start_line as usize - 1..]) {
            let skipped = if number == start_line { start_column as usize - 1 } else { 0 };
            let line = &line[first_chars(line, skipped).len()..];
            let fitting = first_chars(line, room);
            if number > start_line {
                if fitting.len() < line.len() || room == 0 {
                    reply.next_line = Some(number);
                    break;
                }
                reply.text.push('\n');
            }
            reply.text += fitting;
            reply.end_line = number;
            if fitting.len() < line.len() {
                (reply.next_line, reply.next_column) =
                    (Some(number), Some((skipped + room) as i32 + 1));
                break;
            }
            room = room.saturating_sub(fitting.chars().count() + 1);
        }
        let Document { doc_id, source, title, metadata, .. } = document;
        Ok(GetDocumentResponse {
            doc_id,
            source,
            title,
            metadata: Some(metadata.unwrap_or_default()),
            ..reply
        })
    }
}

pub(crate) fn no_document(doc_id: &str) -> Error {
    Error::not_found(format!("No document has the doc_id '{doc_id}'"))
        .hint("Use the doc_id of a hit from find, exactly as it is given")
}

/// The lines that passages are numbered by.
fn lines(document: &Document) -> Vec<&str> {
    let mut lines = Vec::new();
    for part in &document.parts {
        lines.extend((!part.caption.is_empty()).then_some(part.caption.as_str()));
        lines.extend(part.text.split('\n'));
    }
    lines
}
