//! Advice on how a section will read.

use dossier_proto::report::{ContentFormat, FormattingFeedback, Section, SectionFeedback};
use pulldown_cmark::{Event, Tag};

use crate::markdown;

const POINTS_A_WARNING: i32 = 12;
const CHARS_WITHOUT_HEADING: usize = 240;
const CHARS_A_PARAGRAPH: usize = 600;
const CHARS_WITHOUT_LIST: usize = 800;

pub fn on<'a>(sections: impl Iterator<Item = &'a Section>) -> FormattingFeedback {
    let mut feedback = FormattingFeedback::default();
    for section in sections {
        let (title, warnings) = (section.title.clone(), warnings(section));
        feedback.warnings.extend(warnings.iter().map(|warning| format!("{title}: {warning}")));
        if !warnings.is_empty() {
            let section_id = section.section_id.clone();
            feedback.section_feedback.push(SectionFeedback { section_id, title, warnings });
        }
    }
    feedback.score = (100 - POINTS_A_WARNING * feedback.warnings.len() as i32).max(0);
    feedback
}

fn warnings(section: &Section) -> Vec<String> {
    let text = &section.content;
    if text.is_empty() {
        return vec!["has no content; introduce it with a sentence or two".to_owned()];
    }
    if section.content_format() != ContentFormat::Markdown {
        return Vec::new();
    }
    let (mut has_heading, mut has_list, mut longest_paragraph) = (false, false, 0);
    for (event, range) in markdown::parser(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => has_heading = true,
            Event::Start(Tag::List(_) | Tag::Table(_)) => has_list = true,
            Event::Start(Tag::Paragraph) => {
                longest_paragraph = longest_paragraph.max(text[range].trim_end().chars().count());
            }
            _ => {}
        }
    }
    let length = text.chars().count();
    let findings = [
        (length > CHARS_WITHOUT_HEADING && !has_heading, "is long and has no heading; add one"),
        (longest_paragraph > CHARS_A_PARAGRAPH, "has a very long paragraph; split it"),
        (length > CHARS_WITHOUT_LIST && !has_list, "is long and has no list or table; try one"),
    ];
    findings.iter().filter(|(found, _)| *found).map(|(_, advice)| (*advice).to_owned()).collect()
}
