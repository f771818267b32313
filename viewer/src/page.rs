//! What every page shares: its request, its headers, and what is shown when it fails.

use std::sync::LazyLock;

use askama::Template;
use axum::{
    extract::{FromRequestParts, Query},
    http::{StatusCode, header::*, request::Parts},
    response::{Html, IntoResponse, Response},
};
use dossier_mcp::{Bridge, Call};
use dossier_proto::{Error, ErrorKind};
use serde::de::DeserializeOwned;

/// No script runs, and nothing is fetched from elsewhere. A chart is a `data:` image.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "no-referrer"),
    (CACHE_CONTROL, "private, no-cache"),
];

/// Changes with the assets, so that browsers may keep them.
pub fn assets_version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        blake3::hash([crate::STYLE, crate::ICON].concat().as_bytes()).to_hex()[..12].to_owned()
    });
    &VERSION
}

/// The calls that are made for a page, and the parameters of its address.
pub struct Visit<Parameters>(pub Call, pub Parameters);

impl<Parameters: DeserializeOwned> FromRequestParts<Bridge> for Visit<Parameters> {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, bridge: &Bridge) -> Result<Self, Failure> {
        let Query(parameters) = Query::try_from_uri(&request.uri)
            .map_err(|fault| Error::invalid(fault.body_text()).hint("Check the address"))?;
        let mut call = bridge.call("viewer");
        call.continue_from(request);
        Ok(Self(call, parameters))
    }
}

pub type Page = Result<Response, Failure>;

pub fn render(page: impl Template) -> Page {
    Ok((HEADERS, Html(page.render().map_err(Error::from)?)).into_response())
}

#[derive(Template)]
#[template(path = "failure.html")]
pub struct Failure {
    error: Error,
}

impl Failure {
    fn kind(&self) -> (StatusCode, &'static str) {
        match self.error.kind {
            ErrorKind::Validation => (StatusCode::BAD_REQUEST, "That cannot be shown"),
            ErrorKind::NotFound | ErrorKind::Ambiguous => (StatusCode::NOT_FOUND, "Not found"),
            ErrorKind::Unauthenticated => (StatusCode::UNAUTHORIZED, "Sign in"),
            ErrorKind::PermissionDenied => (StatusCode::FORBIDDEN, "Not allowed"),
            ErrorKind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "Not available"),
            ErrorKind::Conflict | ErrorKind::Execution => {
                (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong")
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.kind().0, HEADERS, Html(self.to_string())).into_response()
    }
}

/// The page for a request that the server has turned away.
pub fn refusal(error: Error) -> Response {
    Failure { error }.into_response()
}

/// Where one page of a list lies.
pub struct Paging {
    pub first: i32,
    pub last: i32,
    pub total: i32,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Paging {
    pub const SIZE: i32 = 30;

    /// `address` gives that of the page at an offset.
    pub fn new(offset: i32, total: i32, address: impl Fn(&str) -> String) -> Self {
        let end = offset.saturating_add(Self::SIZE);
        Self {
            first: offset.saturating_add(1),
            last: end.min(total),
            total,
            previous: (offset > 0).then(|| address(&(offset - Self::SIZE).max(0).to_string())),
            next: (end < total).then(|| address(&end.to_string())),
        }
    }
}
