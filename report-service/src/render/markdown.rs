//! A report as Markdown.

use std::collections::HashMap;

use dossier_proto::{
    report::{ImageMode, Platform, RenderOptions, ReportFile},
    time,
};
use serde_json::{Value, json};

use super::{
    document::{Document, Figure, Finding, SOURCES_TITLE, Source},
    prose::escape,
    quotes::{NOW, WITHHELD},
};
use crate::{markdown::headings, outline::metadata, text::one_line};

/// The text, and the files that it links to. `link_base` is the folder of absolute links.
pub fn write(
    document: &Document,
    options: &RenderOptions,
    link_base: &str,
) -> (String, Vec<ReportFile>) {
    let prefix = match options.image_mode() {
        ImageMode::Unspecified | ImageMode::Relative => Some(String::new()),
        ImageMode::Absolute if !link_base.is_empty() => Some(format!("{link_base}/")),
        ImageMode::Absolute | ImageMode::Base64 => None,
    };
    let mut writer = Writer {
        prefix,
        adds_anchors: matches!(options.platform(), Platform::Unspecified | Platform::Generic),
        ..Writer::default()
    };
    let mut head = Vec::new();
    if options.include_frontmatter.unwrap_or(true) {
        head.push(front_matter(document));
    }
    head.push(format!("# {}", line(&document.outline.title)));
    writer.slug(&document.outline.title);
    head.extend(Some(line(document.description)).filter(|it| !it.is_empty()));
    for chapter in &document.chapters {
        writer.chapter(chapter.title);
        if let Some(prose) = &chapter.prose {
            let text = prose.markdown();
            headings(&text).iter().for_each(|heading| drop(writer.slug(&heading.text)));
            writer.blocks.push(text);
        }
        chapter.findings.iter().for_each(|finding| writer.finding(finding));
        chapter.figures.iter().for_each(|figure| writer.figure(figure));
    }
    if !document.sources.is_empty() {
        writer.chapter(SOURCES_TITLE);
        writer.blocks.extend((1..).zip(&document.sources).map(source));
    }
    if options.toc.unwrap_or(true) && !writer.contents.is_empty() {
        head.extend(["## Table of Contents".to_owned(), writer.contents.join("\n")]);
    }
    head.append(&mut writer.blocks);
    (head.join("\n\n") + "\n", writer.attachments)
}

#[derive(Default)]
struct Writer {
    /// What goes before a chart's path in a link. None embeds the charts.
    prefix: Option<String>,
    adds_anchors: bool,
    blocks: Vec<String>,
    contents: Vec<String>,
    slugs: HashMap<String, usize>,
    attachments: Vec<ReportFile>,
}

impl Writer {
    fn chapter(&mut self, title: &str) {
        let (slug, title) = (self.slug(title), line(title));
        if self.adds_anchors {
            self.blocks.push(format!("<a id=\"{slug}\"></a>"));
        }
        self.blocks.push(format!("## {title}"));
        self.contents.push(format!("- [{title}](#{slug})"));
    }

    /// The anchor that GitHub and GitLab give the next heading with these words.
    fn slug(&mut self, heading: &str) -> String {
        let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
        let slug: String = one_line(heading).to_lowercase().chars().filter(is_kept).collect();
        let slug = slug.replace(' ', "-");
        match *self.slugs.entry(slug.clone()).and_modify(|uses| *uses += 1).or_default() {
            0 => slug,
            uses => format!("{slug}-{uses}"),
        }
    }

    fn finding(&mut self, finding: &Finding) {
        let marks: String = finding.marks.iter().map(|number| format!(" [{number}]")).collect();
        let (summary, importance) = (line(finding.summary), finding.importance);
        let badges: String =
            finding.badges.iter().map(|it| format!(" · **{}**", it.label)).collect();
        self.blocks.push(format!("> {summary}{marks}\n>\n> *Importance: {importance}/10*{badges}"));
        finding.figures.iter().for_each(|figure| self.figure(figure));
    }

    fn figure(&mut self, figure: &Figure) {
        let target = match &self.prefix {
            Some(prefix) => {
                self.attachments.push(figure.file.clone());
                destination(
                    &format!("{prefix}{}", figure.file.path)
                        .replace('%', "%25")
                        .replace('#', "%23"),
                )
            }
            None => figure.data_uri(),
        };
        let (number, caption) = (figure.number, line(&figure.caption));
        self.blocks.push(format!("![{caption}]({target})"));
        self.blocks.push(format!("*{}*", format!("Figure {number}. {caption}").trim_end()));
    }
}

fn front_matter(document: &Document) -> String {
    let outline = document.outline;
    let keys: [(&str, Value); 6] = [
        ("title", json!(outline.title)),
        ("date", json!(outline.updated_at.map(time::format))),
        ("report_id", json!(outline.report_id)),
        ("version", json!(outline.outline_version)),
        ("status", json!(metadata::status_name(metadata::status(outline)))),
        ("tags", json!(document.tags)),
    ];
    // JSON is YAML. A viewer that knows no front matter must not find a tag in it.
    let lines = keys.map(|(key, value)| {
        format!("{key}: {value}\n").replace('<', r"\u003c").replace("](", r"]\u0028")
    });
    format!("---\n{}---", lines.concat())
}

fn source((number, source): (usize, &Source)) -> String {
    let mut parts = vec![line(&source.name)];
    if !source.link.is_empty() {
        parts.push(format!("[{}]({})", line(&source.link), destination(&source.link)));
    }
    parts.extend(source.details.iter().map(|(label, value)| escape(&format!("{label}: {value}"))));
    parts.retain(|part| !part.is_empty());
    parts.extend(source.quotation.iter().map(|it| format!("**{}**", it.badge.label)));
    let head = format!("[{number}] **{}.** {}", source.kind, parts.join(" · "));
    let mut blocks = vec![head.trim_end().to_owned()];
    if let Some(quotation) = &source.quotation {
        let quoted = |text: &str| (!text.is_empty()).then(|| format!("> {}", escape(text)));
        blocks.extend(quotation.is_withheld.then(|| format!("*{WITHHELD}*")));
        blocks.extend(quoted(&quotation.text));
        blocks.extend(quoted(&quotation.current_text).map(|text| format!("{NOW}\n\n{text}")));
    }
    blocks.join("\n\n")
}

fn line(text: &str) -> String {
    escape(&one_line(text))
}

/// An address, with the characters that would end a link encoded.
fn destination(address: &str) -> String {
    let encode = |c: char| match c {
        ' ' | '(' | ')' | '<' | '>' | '\\' | '"' => format!("%{:02X}", c as u32),
        c => c.to_string(),
    };
    address.chars().map(encode).collect()
}
