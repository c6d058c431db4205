//! The screens for a page that could not be loaded. None of them reads as "nothing found".

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;

use super::{Page, render, show};
use crate::kit::{Icon, Shape, words};
use crate::request::{Browser, Problem, Url, Visit};

/// `visit` is `None` where the problem came before it was known who is asking.
pub fn show_problem(browser: &Browser, visit: Option<Visit>, problem: Problem) -> Response {
    if browser.polling {
        return problem.into_response();
    }
    if matches!(problem, Problem::SignedOut) {
        let next = Some(browser.url.to_string()).filter(|next| next != "/");
        return Redirect::to(&Url::new("/sign-in").maybe("next", next).to_string()).into_response();
    }
    let (status, title) = (problem.status(), describe(&problem).1);
    let here = browser.url.clone();
    let screen = move || view! { <Trouble problem here /> };
    let mut response = match visit {
        Some(mut visit) => {
            // The tenant may be what was not found, and the rail's links must still lead somewhere.
            visit.tenant = visit.only_tenant().cloned();
            show(&visit, Page::new(title, screen))
        }
        None => render(browser, title, || view! { <main class="alone">{screen()}</main> }.into_any()),
    };
    *response.status_mut() = status;
    response
}

fn describe(problem: &Problem) -> (Shape, &'static str, &'static str) {
    match problem {
        Problem::NotFound => (Shape::SEARCH, "Not found", "Check the address, or search for the message's id."),
        Problem::Forbidden(_) => (Shape::KEY, "Not allowed", "An admin can grant you the role."),
        Problem::Invalid(_) | Problem::Field { .. } => {
            (Shape::ALERT, "This address has a mistake", "Nothing was looked up.")
        }
        Problem::Timeout => (
            Shape::CLOCK,
            "The query timed out",
            "That says nothing about what is there. Narrow it to one tenant, or try again.",
        ),
        Problem::Unavailable => {
            (Shape::DATABASE, "The database is unreachable", "Check PostgreSQL and the network to it.")
        }
        _ => (Shape::ALERT, "This page could not be shown", ""),
    }
}

#[component]
fn Trouble(problem: Problem, here: Url) -> impl IntoView {
    let (shape, title, advice) = describe(&problem);
    let (way_on, label) =
        if problem.status().is_server_error() { (here, "Try again") } else { (Url::new("/"), "Go to the home page") };
    view! {
        <div class="empty">
            <Icon shape />
            <h1>{title}</h1>
            <p>{format!("{} {advice}", words::sentence(&problem.to_string()))}</p>
            <a class="button" href=way_on>{label}</a>
        </div>
    }
}
