//! The portal, in which a tenant's own people manage its endpoints. Everything of it is under `/portal`, and reads
//! through a [`Guest`]. It shows no inbox, no staff names and no internal errors.

mod delivery;
mod frame;

use axum::Router;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use leptos::prelude::*;
use postroom::Id;
use postroom::admin::Paging;

use super::endpoints::list::EndpointTable;
use super::endpoints::{AddEndpointButton, one};
use crate::actions::endpoints::PATHS;
use crate::kit::{Empty, Heading, Pager, Shape};
use crate::request::{Browser, Guest, Place, Problem};
use frame::{Screen, closed, show, trouble};

pub fn routes() -> Router {
    // Nesting takes the prefix off the address, so each action is found under its usual one.
    let actions =
        PATHS.iter().fold(Router::new(), |router, path| router.route(path, post(leptos_axum::handle_server_fns)));
    let portal = actions
        .route("/", page(list))
        .route("/enter", get(enter).head(async || ()))
        .route("/leave", post(leave))
        .route("/endpoints/{id}", page(endpoint))
        .route("/deliveries/{id}", page(delivery::page))
        .fallback_service(page(|_| async { Err(Problem::NotFound) }));
    Router::new().nest("/portal", portal)
}

fn page<Loading>(load: fn(Guest) -> Loading) -> MethodRouter
where
    Loading: Future<Output = Result<Screen, Problem>> + Send + 'static,
{
    get(move |request: Parts| async move {
        let browser = Browser::of(&request)?;
        let shown = async {
            let guest = Guest::of(browser.clone()).await?;
            let screen = load(guest.clone()).await?;
            Ok(show(&guest, screen))
        };
        Ok::<Response, Problem>(shown.await.unwrap_or_else(|problem| trouble(&browser, problem)))
    })
}

/// Trades the link for a cookie, and leads on to an address without the token.
async fn enter(request: Parts) -> Result<Response, Problem> {
    let browser = Browser::of(&request)?;
    Ok(match browser.console.postroom.enter_portal(browser.url.text("token").unwrap_or_default()).await {
        Ok(Some((tenant, session))) => {
            Guest::admit(&browser, &session);
            Redirect::to(&Place { tenant, portal: true }.list().to_string()).into_response()
        }
        Ok(None) => closed(&browser, "This link has been used, or has expired"),
        Err(error) => trouble(&browser, error.into()),
    })
}

async fn leave(request: Parts) -> Result<Response, Problem> {
    let browser = Browser::of(&request)?;
    Ok(match Guest::leave(&browser).await {
        Ok(()) => Redirect::to("/portal").into_response(),
        Err(problem) => trouble(&browser, problem),
    })
}

fn place(guest: &Guest) -> Place {
    Place { tenant: guest.portal.endpoints().tenant().clone(), portal: true }
}

fn path_id(guest: &Guest) -> Result<Id, Problem> {
    guest.browser.url.path().rsplit('/').next().and_then(|id| id.parse().ok()).ok_or(Problem::NotFound)
}

async fn list(guest: Guest) -> Result<Screen, Problem> {
    let endpoints = guest.portal.endpoints();
    let rows = endpoints.list(None, Paging { cursor: guest.browser.url.get("cursor")?, ..Paging::default() }).await?;
    let (tenant, destinations) = (endpoints.tenant().clone(), endpoints.destinations().await?);
    Ok(Screen::new("Endpoints", 5, move || {
        let content = if rows.items.is_empty() {
            view! {
                <Empty shape=Shape::OUTBOX title="No endpoints yet">
                    <p>"Add the URL at which your server takes webhooks, and each event is posted there."</p>
                </Empty>
            }
            .into_any()
        } else {
            view! { <EndpointTable rows=rows.items portal=true /> <Pager next=rows.next /> }.into_any()
        };
        view! {
            <Heading title="Endpoints">
                {(!destinations.is_empty()).then(|| view! { <AddEndpointButton tenant destinations /> })}
            </Heading>
            <div data-live="endpoints">{content}</div>
            <p class="footnote">
                "Requests are signed by the Standard Webhooks specification. Answer with a 2xx status to confirm one. "
                "An event can arrive twice, with the same webhook-id."
            </p>
        }
        .into_any()
    }))
}

async fn endpoint(guest: Guest) -> Result<Screen, Problem> {
    let shown = one::Shown::load(&guest.portal.endpoints(), path_id(&guest)?, &guest.browser.url).await?;
    Ok(Screen::new(shown.title(), 3, move || shown.view(&place(&guest))))
}
