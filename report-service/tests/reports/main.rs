//! The report service, through its gRPC client.

mod support;

mod charts;
mod checks;
mod editing;
mod history;
mod importing;
mod limits;
mod properties;
mod prose;
mod reading;
mod rendering;
mod selecting;
mod storing;
