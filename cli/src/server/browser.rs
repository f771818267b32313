//! Signing a browser in to the viewer, without ever giving it a token.
//!
//! `dossier open` signs a short-lived ticket with its token, and the server trades that once for a
//! cookie signed the same way. So any replica accepts the cookie, and it ends with its token.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    Router,
    extract::Query,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use dossier_proto::{Caller, Error, ErrorKind, Result, Scope, time};
use http::{
    HeaderMap,
    header::{AUTHORIZATION, CACHE_CONTROL, COOKIE, SET_COOKIE},
};
use serde::Deserialize;

use super::gate::Gate;

pub const SIGN_IN: &str = "/sign-in";
/// Where sign-in proxies put the user's JWT, if not in `Authorization`.
const PROXY_HEADERS: [&str; 2] = ["x-forwarded-access-token", "x-auth-request-access-token"];
const COOKIE_PREFIX: &str = "dossier-";

/// Something signed, which is good for one purpose and for a while.
struct Pass {
    purpose: &'static str,
    seconds: i64,
}

const TICKET: Pass = Pass { purpose: "ticket", seconds: 5 * 60 };
const SESSION: Pass = Pass { purpose: "session", seconds: 7 * 24 * 60 * 60 };

impl Pass {
    fn issue(&self, key: &blake3::Hash) -> String {
        let terms =
            format!("{}.{}", time::now().seconds + self.seconds, uuid::Uuid::new_v4().simple());
        format!("{terms}.{}", self.signature(key, &terms))
    }

    /// The hash and the caller of the token that signed `pass`.
    fn signer<'a>(&self, gate: &'a Gate, pass: &str) -> Option<&'a (blake3::Hash, Caller)> {
        let (terms, signature) = pass.rsplit_once('.')?;
        let signature = blake3::Hash::from_hex(signature).ok()?;
        let expires: i64 = terms.split_once('.')?.0.parse().ok()?;
        let signer = gate.tokens.iter().find(|(key, _)| self.signature(key, terms) == signature);
        signer.filter(|_| time::now().seconds < expires)
    }

    fn signature(&self, key: &blake3::Hash, terms: &str) -> blake3::Hash {
        blake3::keyed_hash(key.as_bytes(), format!("{} {terms}", self.purpose).as_bytes())
    }
}

pub fn ticket(token: &str) -> String {
    TICKET.issue(&blake3::hash(token.as_bytes()))
}

/// The caller of a request for a page, who may only read.
pub async fn admit(gate: &Gate, headers: &HeaderMap) -> Result<Caller> {
    let forwarded = PROXY_HEADERS.iter().find_map(|&name| headers.get(name)?.to_str().ok());
    let session = (headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok()))
        .flat_map(|line| line.split(';'))
        .filter_map(|cookie| cookie.trim().strip_prefix(COOKIE_PREFIX)?.split_once('='))
        .find_map(|(_, pass)| SESSION.signer(gate, pass));
    let caller = match (session, forwarded) {
        (Some((_, caller)), _) => caller.clone(),
        (None, Some(token)) => gate.identify(token).await?,
        (None, None) if headers.contains_key(AUTHORIZATION) => gate.admit(headers).await?,
        (None, None) => return Err(signed_out("This browser is not signed in.")),
    };
    caller.require(&[Scope::Read])?;
    gate.count();
    Ok(Caller::checked(caller.identity, [Scope::Read]))
}

#[derive(Deserialize)]
struct Arrival {
    #[serde(default)]
    ticket: String,
    #[serde(default)]
    to: String,
}

pub fn routes(gate: Arc<Gate>, has_tls: bool) -> Router {
    let spent = Arc::new(Mutex::new(HashMap::new()));
    let handler = async move |headers: HeaderMap, Query(arrival): Query<Arrival>| {
        let is_secure = has_tls || headers.get("x-forwarded-proto").is_some_and(|it| it == "https");
        sign_in(&gate, &spent, arrival, is_secure).unwrap_or_else(dossier_viewer::refusal)
    };
    Router::new().route(SIGN_IN, get(handler))
}

/// `spent` has the terms of the tickets that were used here, and when they were.
fn sign_in(
    gate: &Gate,
    spent: &Mutex<HashMap<String, i64>>,
    Arrival { ticket, to }: Arrival,
    is_secure: bool,
) -> Result<Response> {
    let refused = || signed_out("This link has been used, has expired, or is for another server.");
    let (key, _) = TICKET.signer(gate, &ticket).ok_or_else(refused)?;
    let (terms, _) = ticket.rsplit_once('.').unwrap_or_default();
    let (mut spent, now) =
        (spent.lock().unwrap_or_else(PoisonError::into_inner), time::now().seconds);
    spent.retain(|_, used| now - *used <= TICKET.seconds);
    if spent.insert(terms.to_owned(), now).is_some() {
        return Err(refused());
    }
    // A host's cookies go to all of its ports, so each token has a name of its own.
    let name = &SESSION.signature(key, "name").to_hex()[..8];
    let cookie = format!(
        "{COOKIE_PREFIX}{name}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}",
        SESSION.issue(key),
        SESSION.seconds,
        if is_secure { "; Secure" } else { "" },
    );
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let is_report = to.strip_prefix("/reports/").is_some_and(|id| id.chars().all(is_plain));
    let headers = [(SET_COOKIE, cookie.as_str()), (CACHE_CONTROL, "no-store")];
    Ok((headers, Redirect::to(if is_report { &to } else { "/" })).into_response())
}

fn signed_out(message: &str) -> Error {
    Error::new(ErrorKind::Unauthenticated, message).hint("Run `dossier open` to sign in.")
}
