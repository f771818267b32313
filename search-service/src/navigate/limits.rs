//! Keeps replies to a size that a model's context and MCP clients take whole.

use dossier_proto::{Error, Result};

/// The text that one reply may carry.
pub const REPLY_BYTES: usize = 40_000;
pub const PAGE_ITEMS: usize = 100;

/// The keys and punctuation around one item of a list.
const ITEM_OVERHEAD: usize = 100;

/// Shortens `text` to at most `bytes`, and tells whether it had to.
pub fn cut(text: &mut String, bytes: usize) -> bool {
    let is_long = text.len() > bytes;
    text.truncate(text.floor_char_boundary(bytes));
    is_long
}

/// The greatest length to which texts of these lengths can be cut and still fit in `room`.
/// What a short text does not need goes to the others.
pub fn fair_length(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (done, &length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - done);
        if length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

pub fn page_start(token: &str) -> Result<usize> {
    if token.is_empty() {
        return Ok(0);
    }
    token.parse().map_err(|_| {
        Error::invalid("page_token is not one that this server gave")
            .hint("Pass the next_page_token of the last reply, or leave it out to start again")
    })
}

/// One page of a longer list.
pub struct Page<T> {
    pub items: Vec<T>,
    /// Empty after the last page.
    pub next_token: String,
}

/// Loads the items of `keys` from `start` on, until the page is full. One that has gone is skipped.
pub async fn page<K: Clone, T: prost::Message, F: Future<Output = Result<Option<T>>>>(
    keys: &[K],
    start: usize,
    load: impl Fn(K) -> F,
) -> Result<Page<T>> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    for (index, key) in keys.iter().enumerate().skip(start) {
        if items.len() == PAGE_ITEMS || bytes >= REPLY_BYTES / 2 {
            return Ok(Page { items, next_token: index.to_string() });
        }
        if let Some(item) = load(key.clone()).await? {
            bytes += item.encoded_len() + ITEM_OVERHEAD;
            items.push(item);
        }
    }
    Ok(Page { items, next_token: String::new() })
}
