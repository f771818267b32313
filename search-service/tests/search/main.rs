//! The search service through gRPC, with a real store, index and model.

mod service;

mod documents;
mod keyword;
mod ranking;
mod roots;
mod store;
mod substring;
