//! The pages. Each is an async function that loads its data through a [`Visit`], and returns the
//! view of it.

mod access;
mod account;
mod audit;
mod downloads;
mod endpoints;
mod failures;
mod health;
mod incidents;
mod list;
mod message;
mod portal;
mod privacy;
mod run;
mod runs;
mod search;
mod sign_in;
mod sources;
mod tenant;
mod tenants;
mod traffic;

use axum::Router;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use postroom::Kind;

use crate::frame::{Page, show, show_problem};
use crate::request::{Browser, Problem, Url, Visit};

/// The console's pages, downloads and actions. Requests need a [`Console`](crate::Console), a
/// [`Nonce`](crate::Nonce), the sources' `Routers` and a session among their extensions.
pub fn routes() -> Router {
    let mut router = Router::new()
        .route("/", page(home))
        .route("/traffic", page(traffic::page))
        .route("/inbox", page(|visit| list::page(visit, Kind::Receipt)))
        .route("/outbox", page(|visit| list::page(visit, Kind::Event)))
        .route("/messages/{id}", page(message::page))
        .route("/messages/{id}/correct", page(message::editor::page).post(message::editor::submit))
        .route("/messages/{id}/copies", page(privacy::message::page))
        .route("/privacy", page(privacy::page))
        .route("/endpoints", page(endpoints::page))
        .route("/endpoints/{id}", page(endpoints::one_page))
        .route("/failures", page(failures::page))
        .route("/failures/cause", page(failures::cause::page))
        .route("/runs", page(runs::page))
        .route("/runs/{id}", page(run::page))
        .route("/incidents", page(incidents::list))
        .route("/incidents/{id}", page(incidents::one))
        .route("/sources", page(sources::list))
        .route("/sources/{id}", page(sources::one))
        .route("/audit", page(audit::page))
        .route("/audit/access", page(audit::report::page))
        .route("/audit/filter", get(audit::filters::apply))
        .route("/health", page(health::page))
        .route("/access", page(access::page))
        .route("/access/operator", page(access::operator::page))
        .route("/account", page(account::page))
        .route("/search", page(search::by_id))
        .route("/search/payloads", page(search::in_payloads))
        .route("/sign-in", get(sign_in::page))
        .merge(downloads::routes())
        .merge(portal::routes())
        .fallback_service(page(|_| async { Err(Problem::NotFound) }).fallback(nothing_here));
    for (path, _) in leptos::server_fn::axum::server_fn_paths() {
        router = router.route(path, post(leptos_axum::handle_server_fns));
    }
    router
}

async fn home(visit: Visit) -> Result<Page, Problem> {
    match visit.tenant {
        Some(_) => tenant::page(visit).await,
        None => tenants::page(visit).await,
    }
}

/// For a sender that posts to a mistyped address.
async fn nothing_here() -> (StatusCode, &'static str) {
    (StatusCode::NOT_FOUND, "Nothing is served here. Webhooks go to /hooks/NAME, and the API is under /api/v1.")
}

fn page<Loading>(load: fn(Visit) -> Loading) -> MethodRouter
where
    Loading: Future<Output = Result<Page, Problem>> + Send + 'static,
{
    get(move |request: Parts| async move {
        let browser = Browser::of(&request)?;
        let visit = match Visit::of(browser.clone()).await {
            Ok(visit) => visit,
            Err(problem) => return Ok(show_problem(&browser, None, problem)),
        };
        // A form of filters goes on to its address in UTC, unless its path would lead to another site.
        if visit.url.text("zone").is_some() && Url::local(visit.url.path()).is_some() {
            return Ok(match visit.url.in_utc() {
                Ok(url) => Redirect::to(&url.to_string()).into_response(),
                Err(problem) => show_problem(&browser, Some(visit), problem),
            });
        }
        let loaded = async { load(visit.clone()).await?.framed(&visit).await };
        Ok::<Response, Problem>(match loaded.await {
            Ok(page) => show(&visit, page),
            Err(problem) => show_problem(&browser, Some(visit), problem),
        })
    })
}
