//! Everything that changes something: server functions, which plain forms post to.
//!
//! Each is a public endpoint, so each but `sign_in` begins with [`guard`].

pub mod access;
pub mod messages;
pub mod pauses;
pub mod runs;
pub mod session;
pub mod unrouted;

use std::str::FromStr;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header::{ACCEPT, REFERER};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::use_context;
use serde::{Deserialize, Serialize};

use crate::request::{Browser, Notice, Problem, SentForm, Url, Visit, parse_field};

const MAX_BYTES: usize = 64 * 1024;

/// A successful action: what to say, and where to go if not back to the form's page.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Done {
    notice: Option<Notice>,
    to: Option<String>,
}

impl Done {
    fn saying(text: impl Into<String>) -> Self {
        Self { notice: Some(Notice::Done(text.into())), to: None }
    }

    fn at(self, url: Url) -> Self {
        Self { to: Some(url.to_string()), ..self }
    }
}

fn request() -> Result<Parts, Problem> {
    use_context().ok_or(Problem::Internal)
}

async fn guard() -> Result<Visit, Problem> {
    Visit::of(Browser::of(&request()?)?).await
}

/// A field that may be left blank.
fn optional<T: FromStr>(name: &str, text: &str) -> Result<Option<T>, Problem> {
    (!text.is_empty()).then(|| parse_field(name, text)).transpose()
}

/// Runs the server function at the request's path. A browser is sent on to a page, with a notice;
/// any other caller gets the outcome and a status that fits it.
pub async fn answer(request: Request) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let browser = Browser::of(&parts)?;
    // Without these two headers Leptos makes no redirect of its own, which would put the error's
    // text into the address.
    let mut take = |name| Some(parts.headers.remove(name)?.to_str().ok()?.to_owned());
    let wants_page = take(ACCEPT).is_some_and(|types| types.contains("text/html"));
    let back = take(REFERER).and_then(|page| Url::local(&page)).unwrap_or(Url::new("/"));

    let form = to_bytes(body, MAX_BYTES).await;
    let mut form = form.map_err(|_| Problem::invalid("form", "is too large, or did not arrive"))?.to_vec();
    if let Some(fields) = parts.uri.query() {
        form.extend(format!("&{fields}").bytes());
    }
    let sent = SentForm::read(parts.uri.path(), &form);
    let response = leptos_axum::handle_server_fns(Request::from_parts(parts, form.into())).await;
    let outcome = read_outcome(response.into_response()).await;
    if !wants_page {
        return Ok(Json(outcome?).into_response());
    }
    let done = outcome.unwrap_or_else(|problem| Done { notice: Some(Notice::failed(&problem, sent)), to: None });
    if let Some(notice) = done.notice {
        notice.leave(&browser);
    }
    Ok(Redirect::to(&done.to.unwrap_or(back.to_string())).into_response())
}

async fn read_outcome(response: Response) -> Result<Done, Problem> {
    let succeeded = response.status().is_success();
    let json = to_bytes(response.into_body(), MAX_BYTES).await;
    let json = json.map_err(|_| Problem::Internal)?;
    if succeeded {
        serde_json::from_slice(&json).map_err(|_| Problem::Internal)
    } else {
        Err(serde_json::from_slice(&json).unwrap_or(Problem::Internal))
    }
}
