//! The part of a list that a request asks for.

use dossier_proto::{Error, Result};

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: i32,
    pub offset: i32,
}

impl Page {
    pub fn new(limit: Option<i32>, default: i32, most: i32, offset: i32) -> Result<Self> {
        Ok(Self {
            limit: Error::check_range("limit", limit.unwrap_or(default), 1..=most)?,
            offset: Error::check_range("offset", offset, 0..=i32::MAX)?,
        })
    }

    pub fn of<T>(self, rows: &[T]) -> impl Iterator<Item = &T> {
        rows.iter().skip(self.offset as usize).take(self.limit as usize)
    }

    /// The length of the whole list, if a page with so many rows shows where it ends.
    pub fn total(self, rows: usize) -> Option<i32> {
        let rows = rows as i32;
        (rows < self.limit && (rows > 0 || self.offset == 0)).then(|| self.offset + rows)
    }
}
