//! A report as one HTML page, with its styles and charts inside.

use askama::Template;
use dossier_proto::{Error, Result, report::RenderOptions};

use super::{
    document::{Chapter, Document, SOURCES_TITLE},
    quotes::{NOW, WITHHELD},
};
use crate::{limits, text::enum_name};

/// Each is a custom property of the style sheet.
const CSS_OPTIONS: [&str; 12] = [
    "max_width",
    "body_padding",
    "font_family",
    "heading_font_family",
    "font_size",
    "line_height",
    "paragraph_spacing",
    "list_indent",
    "table_cell_padding",
    "heading_color",
    "text_color",
    "primary_color",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Screen,
    Paper,
    /// For pandoc, which takes the title from the head and has no use for styles.
    Word,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    document: &'a Document<'a>,
    is_word: bool,
    has_contents: bool,
    folds_code: bool,
    theme: String,
    preset: String,
    style: String,
}

impl Page<'_> {
    /// Safe to insert as it is.
    fn prose(&self, chapter: &Chapter) -> String {
        let html = chapter.prose.as_ref().map(|prose| prose.html()).unwrap_or_default();
        if !self.folds_code {
            return html;
        }
        // The sanitiser escapes `<` in text and attributes, so only real tags match.
        let html = html.replace("<pre>", "<details><summary>Code</summary><pre>");
        html.replace("</pre>", "</pre></details>")
    }
}

pub fn write(document: &Document, options: &RenderOptions, medium: Medium) -> Result<String> {
    let page = Page {
        document,
        is_word: medium == Medium::Word,
        has_contents: options.toc.unwrap_or(true) && !document.chapters.is_empty(),
        folds_code: options.code_folding && medium == Medium::Screen,
        theme: enum_name("Theme", options.theme.max(1)),
        preset: enum_name("StylePreset", options.style_preset.max(1)),
        style: format!("{}{}", include_str!("../../templates/report.css"), own_style(options)?),
    };
    Ok(page.render()?)
}

fn own_style(options: &RenderOptions) -> Result<String> {
    let mut css = String::new();
    for (name, value) in &options.css_options {
        if !CSS_OPTIONS.contains(&name.as_str()) {
            return Err(Error::unknown("options.css_options key", name, &CSS_OPTIONS));
        }
        css += &format!("html[class] {{ --{}: {value} !important; }}\n", name.replace('_', "-"));
    }
    css += &options.custom_css;
    limits::parameter("options", limits::size("the CSS", css.len(), limits::CSS_BYTES))?;
    // So it cannot close its element. The page's policy keeps it from loading anything.
    Ok(css.replace('<', r"\3c "))
}
