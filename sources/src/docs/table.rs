//! CSV and TSV. Rows are kept as written, so that a hit's lines are those of the file.

use crate::text::preview;

/// How far down a title or a comment may push the header.
const ROWS_TO_HEADER: usize = 10;

/// The names of the columns, which tell the embedding model what the values in a passage are.
pub fn columns(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(1 << 16)];
    let rows = b",;\t|".iter().flat_map(|&delimiter| {
        let mut format = csv::ReaderBuilder::new();
        let reader = format.delimiter(delimiter).has_headers(false).flexible(true);
        let records = reader.from_reader(start.as_bytes()).into_records();
        records.flatten().take(ROWS_TO_HEADER)
    });
    let names = rows.map(|row| {
        let cells = row.iter().map(str::trim).filter(|cell| cell.contains(char::is_alphabetic));
        cells.map(str::to_owned).collect::<Vec<_>>()
    });
    let widest = names.reduce(|first, next| if next.len() > first.len() { next } else { first });
    preview(&widest.unwrap_or_default().join(", "), 200)
}
