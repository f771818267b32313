//! The paragraphs, tables and notes of a Word document, with tracked changes accepted.

use std::path::Path;

use dossier_proto::{Error, Result};
use quick_xml::{
    Reader,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};
use zip::{ZipArchive, result::ZipError};

use super::{Converted, MAX_PACKED_BYTES};
use crate::{fields, markdown::Note, text};

pub fn convert(path: &Path) -> Result<Converted> {
    let unreadable = |cause: ZipError| {
        Error::invalid(format!("it is not a readable Word document ({cause})"))
            .hint("Save it again as .docx, without a password")
    };
    let mut archive = ZipArchive::new(text::open(path, MAX_PACKED_BYTES)?).map_err(unreadable)?;
    let mut body = String::new();
    for name in ["document", "footnotes", "endnotes", "comments"] {
        match archive.by_name(&format!("word/{name}.xml")) {
            Ok(entry) => write_words(&text::decode(entry, MAX_PACKED_BYTES)?, &mut body)?,
            Err(ZipError::FileNotFound) if name != "document" => {}
            Err(cause) => return Err(unreadable(cause)),
        }
    }
    if body.len() as u64 > text::MAX_TEXT_BYTES {
        return Err(text::too_large("its text", text::MAX_TEXT_BYTES));
    }
    let body = text::tidy(body.trim().to_owned());
    let title = Note::plain(&body).heading().unwrap_or_default().0;
    Ok(Converted { title, parts: vec![fields::prose(body)], gaps: Vec::new() })
}

fn write_words(xml: &str, body: &mut String) -> Result<()> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut in_text, mut open_cells, mut heading_level) = (false, 0_usize, 0);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().into_inner() {
                "t" => {
                    in_text = true;
                    if heading_level > 0 && open_cells == 0 {
                        body.push_str(&format!("{} ", "#".repeat(heading_level)));
                    }
                    heading_level = 0;
                }
                "pStyle" => heading_level = level_of(&tag),
                "tc" => open_cells += 1,
                "tab" => body.push('\t'),
                "br" | "cr" => body.push('\n'),
                "noBreakHyphen" => body.push('-'),
                // Copies for old readers, the old side of a tracked change, and tab stops.
                "Fallback" | "moveFrom" | "del" | "pPrChange" | "tabs" => {
                    reader.read_to_end(tag.name())?;
                }
                _ => {}
            },
            Event::End(tag) => match tag.local_name().into_inner() {
                "t" => in_text = false,
                "p" => {
                    heading_level = 0;
                    end_with(body, if open_cells > 0 { " " } else { "\n\n" });
                }
                "tc" => {
                    open_cells = open_cells.saturating_sub(1);
                    end_with(body, "\t");
                }
                "tr" => end_with(body, "\n"),
                "tbl" => end_with(body, "\n\n"),
                _ => {}
            },
            Event::Text(words) if in_text => body.push_str(&words.xml10_content()),
            Event::CData(words) if in_text => body.push_str(&words.xml10_content()),
            Event::GeneralRef(entity) if in_text => match entity.resolve_char_ref()? {
                Some(character) => body.push(character),
                None => body.extend(resolve_predefined_entity(&entity.xml10_content())),
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// Ends a cell, row or paragraph. Empty paragraphs add no further blank lines.
fn end_with(body: &mut String, separator: &str) {
    let spare: &[char] = if separator == "\n\n" { &[' ', '\t', '\n'] } else { &[' '] };
    body.truncate(body.trim_end_matches(spare).len());
    body.push_str(separator);
}

/// The heading level of a paragraph style, or 0.
fn level_of(style: &BytesStart) -> usize {
    let mut attributes = style.attributes().flatten();
    let name = attributes.find(|attribute| attribute.key.local_name().into_inner() == "val");
    match name.as_ref().map(|name| &*name.value) {
        Some("Title") => 1,
        name => {
            name.and_then(|name| name.strip_prefix("Heading")?.parse().ok()).unwrap_or(0).min(6)
        }
    }
}
