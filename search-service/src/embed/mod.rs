//! Meaning as vectors: the model, the embedded vector index, and the work of filling it.

mod backlog;
mod embedder;
mod files;
mod model;
mod vector;
mod vector_index;

pub use embedder::Embedder;
pub use files::DEFAULT_MODEL;
pub use vector::Vector;
pub use vector_index::{Slot, VectorIndex, Vectors};

/// The hash of a text to embed. Equal texts share one vector.
pub type TextKey = u64;
