//! One SQL interface over SQLite and PostgreSQL, so that each store is written once.
//!
//! Queries use `$1` placeholders and the types that both databases share: `BIGINT`, `TEXT` and
//! `BLOB`. Text compares by bytes on both.

mod database;
pub mod receipts;
pub mod testing;

pub use database::{Database, Location, Schema, Transaction, placeholders};
