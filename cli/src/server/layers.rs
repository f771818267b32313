//! The tower layers around every route, gRPC and HTTP alike.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
};
use dossier_proto::{Caller, Error, ErrorKind, REQUEST_ID_HEADER};
use http::{
    StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE},
};
use subtle::ConstantTimeEq;
use tonic::Status;
use tower::ServiceBuilder;
use tower_http::{
    request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer},
    trace::TraceLayer,
};

/// The longest that any call takes. A gRPC caller can ask for less.
const DEADLINE: Duration = Duration::from_secs(120);
/// These take as long as their input is large.
const WITHOUT_DEADLINE: [&str; 4] = ["/Ingest", "/Refresh", "/RemoveRoot", "/ImportReport"];
const WITHOUT_TOKEN: [&str; 3] = ["/healthz", "/readyz", "/grpc.health.v1.Health/"];
/// The name that history records for whoever holds the token.
const IDENTITY: &str = "owner";

/// Admits the callers that have the token, and counts them.
pub struct Gate {
    token: String,
    admitted: AtomicU64,
}

impl Gate {
    pub fn new(token: &str) -> Self {
        Self { token: token.to_owned(), admitted: 0.into() }
    }

    pub fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::Relaxed)
    }

    fn admits(&self, request: &Request) -> bool {
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        header.and_then(|header| header.split_once(' ')).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.trim().as_bytes().ct_eq(self.token.as_bytes()).into()
        })
    }
}

/// Outermost first: a refusal is traced under its request id, and only admitted calls are timed.
pub fn wrap(routes: Router, gate: &Arc<Gate>) -> Router {
    let span = |request: &Request| {
        let id = request.headers().get(REQUEST_ID_HEADER).and_then(|id| id.to_str().ok());
        tracing::error_span!("call", path = request.uri().path(), request_id = id)
    };
    routes.layer(
        ServiceBuilder::new()
            .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
            .layer(PropagateRequestIdLayer::x_request_id())
            .layer(TraceLayer::new_for_http().make_span_with(span))
            .layer(from_fn_with_state(gate.clone(), authenticate))
            .layer(from_fn(enforce_deadline)),
    )
}

async fn authenticate(State(gate): State<Arc<Gate>>, mut request: Request, next: Next) -> Response {
    if WITHOUT_TOKEN.iter().any(|open| request.uri().path().starts_with(open)) {
        return next.run(request).await;
    }
    if gate.admits(&request) {
        gate.admitted.fetch_add(1, Ordering::Relaxed);
        request.extensions_mut().insert(Caller { identity: IDENTITY.into(), ..Caller::default() });
        return next.run(request).await;
    }
    let error = Error::new(ErrorKind::Unauthenticated, "The bearer token is missing or wrong")
        .hint("Send `Authorization: Bearer TOKEN`, with the server's DOSSIER_TOKEN or the file `token` in its data directory");
    if is_grpc(&request) {
        return Status::from(error).into_http();
    }
    let headers = [(WWW_AUTHENTICATE, "Bearer"), (CONTENT_TYPE, "application/json")];
    (StatusCode::UNAUTHORIZED, headers, dossier_mcp::error_json(&error, "").to_string())
        .into_response()
}

async fn enforce_deadline(request: Request, next: Next) -> Response {
    if WITHOUT_DEADLINE.iter().any(|method| request.uri().path().ends_with(method)) {
        return next.run(request).await;
    }
    let is_grpc = is_grpc(&request);
    tokio::time::timeout(DEADLINE, next.run(request)).await.unwrap_or_else(|_| {
        let message = format!("The call took more than {} s", DEADLINE.as_secs());
        match is_grpc {
            true => Status::deadline_exceeded(message).into_http(),
            false => (StatusCode::GATEWAY_TIMEOUT, message).into_response(),
        }
    })
}

fn is_grpc(request: &Request) -> bool {
    request
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}
