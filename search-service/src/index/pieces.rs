//! From a document to its pieces.

use dossier_proto::search::{Document, Label, Part};
use prost::Message;
use tantivy::TantivyDocument;

use super::schema::{FIELDS, facet_value, filter_value};
use crate::{
    hash,
    store::item_key,
    text::{composed, first_chars, line_breaks, split},
};

const MAX_CONTEXT_CHARS: usize = 200;

/// What a hit needs of its document, so that a search reads no SQL.
#[derive(Message)]
pub struct StoredHead {
    /// Without its parts and labels.
    #[prost(message, required, tag = "1")]
    pub document: Document,
    /// The view of each passage, if any has one.
    #[prost(string, repeated, tag = "2")]
    pub views: Vec<String>,
}

#[derive(Message)]
pub struct StoredPiece {
    /// Untrimmed. Empty for a label whose words are also in the text.
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(int32, tag = "2")]
    pub start_line: i32,
    #[prost(int32, tag = "3")]
    pub page: i32,
    /// It goes on from the piece before it, with nothing between them.
    #[prost(bool, tag = "4")]
    pub continues: bool,
    /// The topic and heading that it is embedded with.
    #[prost(string, tag = "5")]
    pub context: String,
}

impl StoredPiece {
    pub fn text_to_embed(&self) -> String {
        format!("{}{}", self.context, self.text.trim())
    }
}

pub fn pieces(mut document: Document, root: &str) -> Vec<TantivyDocument> {
    let (mut parts, labels) = (document.parts.split_off(0), document.labels.split_off(0));
    for part in &mut parts {
        if let std::borrow::Cow::Owned(text) = composed(&part.text) {
            part.text = text;
        }
    }
    let (mut pieces, mut views, mut line) = (Vec::new(), Vec::new(), 1);
    for part in &parts {
        line += i32::from(!part.caption.is_empty());
        if !part.text.trim().is_empty() {
            pieces.extend(passages(part, &document.topic, line));
            views.resize(pieces.len(), part.view.clone());
        }
        line += line_breaks(&part.text) + 1;
    }
    if pieces.is_empty() {
        pieces.push(piece(&StoredPiece { start_line: 1, ..Default::default() }, "", 1.0, 0));
    }
    let passages = pieces.len();
    pieces.extend(labels.iter().flat_map(|label| label_pieces(label, &parts)));
    for piece in &mut pieces {
        piece.add_text(FIELDS.owner, &document.doc_id);
    }
    if views.iter().all(String::is_empty) {
        views.clear();
    }
    describe(&mut pieces[0], StoredHead { document, views }, root, passages);
    pieces
}

fn passages(part: &Part, topic: &str, mut start_line: i32) -> Vec<TantivyDocument> {
    let mut pieces = Vec::new();
    for span in split(&part.text) {
        let text = &part.text[span.bytes.clone()];
        let mut context = String::new();
        for line in [topic, span.heading].map(|line| first_chars(line, MAX_CONTEXT_CHARS)) {
            if !text.contains(line) && !context.contains(line) {
                context = format!("{context}{line}\n");
            }
        }
        let continues = span.bytes.start > 0;
        let stored =
            StoredPiece { text: text.to_owned(), start_line, page: part.page, continues, context };
        let is_prose = !part.keyword_only && text.contains(char::is_alphanumeric);
        let text_key = if is_prose { hash(stored.text_to_embed().as_bytes()) } else { 0 };
        let mut piece = piece(&stored, text, part.weight, text_key);
        // Two more characters, for the trigrams that straddle a cut.
        let overlap = first_chars(&part.text[span.bytes.end..], 2).len();
        piece.add_text(FIELDS.trigrams, &part.text[span.bytes.start..span.bytes.end + overlap]);
        pieces.push(piece);
        start_line += line_breaks(text);
    }
    pieces
}

fn label_pieces(label: &Label, parts: &[Part]) -> Vec<TantivyDocument> {
    let text = composed(&label.text);
    // Substring search counts each occurrence once.
    let is_repeat = parts.iter().any(|part| part.text.contains(&*text));
    let mut pieces = Vec::new();
    for span in split(&text) {
        let words = &text[span.bytes.clone()];
        let text = if is_repeat { String::new() } else { words.to_owned() };
        let stored = StoredPiece { text, continues: span.bytes.start > 0, ..Default::default() };
        let mut piece = piece(&stored, words, label.weight, 0);
        piece.add_text(FIELDS.trigrams, &stored.text);
        pieces.push(piece);
    }
    pieces
}

fn piece(stored: &StoredPiece, words: &str, weight: f32, text_key: u64) -> TantivyDocument {
    let mut piece = TantivyDocument::with_capacity(3 * words.len() + 256);
    piece.add_text(FIELDS.words, words);
    piece.add_bytes(FIELDS.stored_piece, &stored.encode_to_vec());
    piece.add_f64(FIELDS.weight, if weight > 0.0 { weight.into() } else { 1.0 });
    piece.add_u64(FIELDS.text_key, text_key);
    piece
}

fn describe(first: &mut TantivyDocument, head: StoredHead, root: &str, passages: usize) {
    let document = &head.document;
    first.add_text(FIELDS.doc_id, &document.doc_id);
    first.add_text(FIELDS.source, &document.source);
    first.add_text(FIELDS.root, root);
    first.add_text(FIELDS.author, &document.author);
    first.add_u64(FIELDS.passages, passages as u64);
    first.add_u64(FIELDS.ordinal, document.ordinal as u64);
    if document.item_id != document.doc_id {
        first.add_u64(FIELDS.item, hash(item_key(&document.source, &document.item_id).as_bytes()));
    }
    if let Some(time) = document.time {
        first.add_i64(FIELDS.time, time.seconds);
    }
    first.add_text(FIELDS.filters, filter_value("project", &document.project));
    for facet in crate::navigate::facets(document) {
        first.add_text(FIELDS.filters, facet_value(&facet));
    }
    for tag in &document.tags {
        first.add_text(FIELDS.filters, filter_value("tag", tag));
    }
    first.add_bytes(FIELDS.stored_head, &head.encode_to_vec());
}
