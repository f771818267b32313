//! The text layer of a PDF, a part for each page.

use std::{iter::successors, path::Path};

use dossier_proto::{Error, Result, search::Part};
use pdf_extract::{
    Dictionary, Document, Object, ObjectId, PlainTextOutput, content::Content, decode_text_string,
    output_doc_page,
};

use super::{Converted, MAX_PACKED_BYTES};
use crate::{fields, guard, text};

/// How deep the page tree, and forms inside forms, may nest.
const MAX_NESTING: usize = 64;

pub fn convert(path: &Path) -> Result<Converted> {
    let mut pdf = Document::load_from(text::open(path, MAX_PACKED_BYTES)?)
        .map_err(|cause| Error::invalid(format!("it is not a readable PDF ({cause})")))?;
    if pdf.is_encrypted() && pdf.decrypt("").is_err() {
        return Err(Error::invalid("it needs a password").hint("Index a copy that has none"));
    }
    drop_pictures(&mut pdf);
    let mut converted =
        Converted { title: title(&pdf).unwrap_or_default(), ..Converted::default() };
    let mut bytes = 0;
    for (number, id) in pdf.get_pages() {
        match guard::catching_panics(|| page_text(&pdf, number, id)) {
            Ok(text) if text.is_empty() => {}
            Ok(text) => {
                bytes += text.len() as u64;
                converted.parts.push(Part { page: number as i32, ..fields::prose(text) });
            }
            Err(cause) => converted.gaps.push(format!("page {number} was left out: {cause}")),
        }
        if bytes > text::MAX_TEXT_BYTES {
            return Err(text::too_large("its text", text::MAX_TEXT_BYTES));
        }
    }
    if converted.parts.is_empty() {
        let cause = converted.gaps.first().map_or("it may be a scan", String::as_str);
        return Err(Error::invalid(format!("it has no text that can be read: {cause}"))
            .hint("Give it a text layer with an OCR tool"));
    }
    Ok(converted)
}

/// The extractor would unpack each picture and read its pixels as drawing commands.
fn drop_pictures(pdf: &mut Document) {
    for stream in pdf.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image")
        {
            stream.set_plain_content(Vec::new());
        }
    }
}

fn title(pdf: &Document) -> Option<String> {
    let info = pdf.trailer.get_deref(b"Info", pdf).and_then(Object::as_dict).ok()?;
    let title = text::tidy(decode_text_string(info.get_deref(b"Title", pdf).ok()?).ok()?);
    Some(title).filter(|title| !title.eq_ignore_ascii_case("untitled"))
}

fn page_text(pdf: &Document, number: u32, id: ObjectId) -> Result<String> {
    if nests_without_end(pdf, id)? {
        return Err(Error::invalid("it contains itself"));
    }
    let mut page = String::new();
    output_doc_page(pdf, &mut PlainTextOutput::new(&mut page), number)?;
    Ok(text::tidy(page.trim().to_owned()))
}

/// The extractor follows parents and forms by recursion, and a stack overflow cannot be caught.
fn nests_without_end(pdf: &Document, id: ObjectId) -> Result<bool> {
    let lineage = successors(Some(pdf.get_dictionary(id)?), |node| entry(pdf, node, b"Parent"));
    if lineage.clone().nth(MAX_NESTING).is_some() {
        return Ok(true);
    }
    let resources = lineage.clone().find_map(|node| entry(pdf, node, b"Resources"));
    Ok(match resources.filter(|resources| resources.has(b"XObject")) {
        Some(resources) => draws_too_deep(pdf, &pdf.get_page_content(id)?, resources, 0),
        None => false,
    })
}

fn draws_too_deep(pdf: &Document, content: &[u8], resources: &Dictionary, depth: usize) -> bool {
    let operations = Content::decode(content).map(|content| content.operations).unwrap_or_default();
    let drawn = operations.iter().filter(|operation| operation.operator == "Do");
    let mut forms = drawn.filter_map(|operation| {
        let name = operation.operands.first()?.as_name().ok()?;
        entry(pdf, resources, b"XObject")?.get_deref(name, pdf).and_then(Object::as_stream).ok()
    });
    depth > MAX_NESTING
        || forms.any(|form| {
            let content = form.decompressed_content().unwrap_or_else(|_| form.content.clone());
            let resources = entry(pdf, &form.dict, b"Resources").unwrap_or(resources);
            draws_too_deep(pdf, &content, resources, depth + 1)
        })
}

fn entry<'a>(pdf: &'a Document, parent: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    parent.get_deref(key, pdf).and_then(Object::as_dict).ok()
}
