//! Dossier's viewer: read-only web pages, made on the server from gRPC calls.
//!
//! It keeps no state and sends no script. Templates escape all text; the one exception is a
//! report's prose, which the report service has sanitised.

mod citations;
mod document;
mod history;
mod link;
mod page;
mod reports;
mod search;
mod show;
mod status;
mod words;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};
use dossier_mcp::Bridge;

pub use page::refusal;

/// The same for everyone, so they need no credential.
pub const ASSETS: &str = "/assets/";

const STYLE: &str = include_str!("../assets/viewer.css");
const ICON: &str = include_str!("../assets/icon.svg");

/// `bridge` makes the RPCs, with its retries, for the caller that the server has admitted.
pub fn router(bridge: Bridge) -> Router {
    let asset = |kind: &'static str, body: &'static str| {
        get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], body))
    };
    Router::new()
        .route("/", get(search::page))
        .route("/document", get(document::page))
        .route("/reports", get(reports::list))
        .route("/reports/{id}", get(reports::report))
        .route("/reports/{id}/download", get(reports::download))
        .route("/reports/{id}/history", get(history::history))
        .route("/reports/{id}/changes", get(history::changes))
        .route("/evidence", get(citations::page))
        .route("/status", get(status::page))
        .route("/assets/viewer.css", asset("text/css; charset=utf-8", STYLE))
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
        .with_state(bridge)
}

/// Whether `path` is one of the pages, which are all that a browser's credential opens.
pub fn is_page(path: &str) -> bool {
    matches!(path.split('/').nth(1), Some("" | "document" | "reports" | "evidence" | "status"))
}
