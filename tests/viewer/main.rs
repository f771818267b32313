//! The viewer, over HTTP and in Chromium.

#[path = "../harness/mod.rs"]
mod harness;

mod access;
mod browser;
mod hostile;
mod orchard;
mod pages;

use harness::Sandbox;
use reqwest::{Client, Response, redirect::Policy};

/// The link that `dossier open` gives, and the viewer's origin.
async fn link(sandbox: &Sandbox, arguments: &[&str]) -> (String, String) {
    let link = sandbox.ok(&[&["open", "--print"], arguments].concat()).await.trim().to_owned();
    let origin = link.split_once("/sign-in").unwrap().0.to_owned();
    (link, origin)
}

fn http() -> Client {
    Client::builder().redirect(Policy::none()).no_proxy().build().unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}
