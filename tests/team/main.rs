//! Dossier as a team runs it: replicas, Qdrant, pushed folders, access and operations.

#[path = "../harness/mod.rs"]
mod harness;

mod access;
mod operations;
mod pushing;
mod qdrant;
mod qdrant_stand_in;
mod replicas;
mod support;
mod vector_contract;
