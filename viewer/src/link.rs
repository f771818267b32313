//! The addresses of pages. Every value is encoded, so text stays text.

use url::form_urlencoded::{Serializer, byte_serialize};

/// Leaves out the parameters that are empty.
pub fn to(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    match Serializer::new(String::new()).extend_pairs(given).finish().as_str() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub fn report(report_id: &str) -> String {
    format!("/reports/{}", encoded(report_id))
}

pub fn tagged(tag: &str) -> String {
    to("/reports", &[("tag", tag)])
}

pub fn citing(doc_id: &str) -> String {
    to("/evidence", &[("document", doc_id)])
}

/// The `id` of a section or an insight in its report's page.
pub fn anchor(part_id: &str) -> String {
    format!("part-{}", encoded(part_id))
}

pub fn part(report_id: &str, part_id: &str) -> String {
    format!("{}#{}", report(report_id), anchor(part_id))
}

/// A document, opened at these lines if there are any.
pub fn passage(doc_id: &str, first: i32, last: i32) -> String {
    if first < 1 {
        return to("/document", &[("id", doc_id)]);
    }
    let lines = [first, last].map(|line| line.to_string());
    to("/document", &[("id", doc_id), ("from", &lines[0]), ("to", &lines[1])]) + "#hit"
}

fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}
