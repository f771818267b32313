//! The keyword index: tantivy, derived from the store by following its log.
//!
//! A tantivy document is a *piece*: one passage or one label. The pieces of a Dossier document are
//! added as one batch, so they lie side by side in one segment, passages first. Ranking can then
//! score a document both whole and by its best passage.

mod analyzers;
mod catalog;
mod follower;
mod pieces;
mod schema;
mod snapshot;
mod writer;

pub use catalog::{Catalog, Doc};
pub use follower::Index;
pub use pieces::{StoredHead, StoredPiece};
pub use schema::{FIELDS, facet_term, project_term, tag_term};
pub use snapshot::{DocAddress, Segment, Snapshot};
pub use writer::Cursor;

/// Raise this when the schema, a tokenizer or the splitter changes: indexes then rebuild.
const FORMAT: u32 = 1;
