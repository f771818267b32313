//! What editing and rendering both need to know about Markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

pub struct Heading {
    pub level: usize,
    /// Its words, without markup.
    pub text: String,
    /// Where it is in the source, with its line break.
    pub range: Range<usize>,
}

pub fn headings(text: &str) -> Vec<Heading> {
    let (mut headings, mut open) = (Vec::new(), None);
    for (event, range) in parser(text).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open = Some(Heading { level: level as usize, text: String::new(), range });
            }
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.text += &words,
            (Event::End(TagEnd::Heading(_)), _) => headings.extend(open.take()),
            _ => {}
        }
    }
    headings
}

/// The heading that `text` opens with, if it does.
pub fn opening_heading(text: &str) -> Option<Heading> {
    headings(text).into_iter().next().filter(|first| text[..first.range.start].trim().is_empty())
}
