//! Signing in and out, and an operator's own password.

use axum::http::request::Parts;
use leptos::prelude::*;
use postroom::access::{self, Attempt, ClientAddr, DEVICE_LIFETIME, ExposeSecret, Ticket};

use super::{By, Done};
use crate::request::{Browser, Problem, TICKET, Url, Visit};

const DEVICE_COOKIE: &str = "device";

#[server(prefix = "/actions", endpoint = "sign-in", protocol = By<Browser>)]
pub async fn sign_in(email: String, password: String, #[server(default)] next: String) -> Result<Done, Problem> {
    let (browser, request): (Browser, Parts) = (expect_context(), expect_context());
    let device = browser.recall(DEVICE_COOKIE);
    let attempt = Attempt {
        email: &email,
        password: &password.into(),
        client: *request.extensions.get::<ClientAddr>().ok_or(Problem::Internal)?,
        device: device.as_deref(),
    };
    match browser.console.postroom.access().sign_in(attempt).await? {
        access::SignIn::Granted { ticket, device } => {
            renew(&browser, &ticket).await?;
            browser.remember(DEVICE_COOKIE, device.expose_secret().to_owned(), DEVICE_LIFETIME);
            Ok(Done::default().at(Url::local(&next).unwrap_or(Url::new("/"))))
        }
        access::SignIn::Refused => Err(Problem::WrongPassword),
        access::SignIn::Throttled { retry_after } => Err(Problem::Throttled { seconds: retry_after.as_secs().max(1) }),
    }
}

#[server(prefix = "/actions", endpoint = "sign-out", protocol = By<Visit>)]
pub async fn sign_out() -> Result<Done, Problem> {
    Visit::current().session.flush().await?;
    Ok(Done::saying("You are signed out.").at(Url::new("/sign-in")))
}

#[server(prefix = "/actions", endpoint = "change-password", protocol = By<Visit>)]
pub async fn change_password(
    current_password: String,
    password: String,
    password_again: String,
) -> Result<Done, Problem> {
    let visit = Visit::current();
    if password != password_again {
        return Err(Problem::Invalid("The new password and its repetition differ.".into()));
    }
    let (current, new) = (current_password.into(), password.into());
    let access = visit.console.postroom.access();
    let ticket = access.change_password(&visit.ticket, &current, &new).await?;
    renew(&visit, &ticket).await?;
    Ok(Done::saying("Your password is changed, and your other sessions have ended."))
}

/// Under a new id: whoever knew or planted the old one gains nothing.
async fn renew(browser: &Browser, ticket: &Ticket) -> Result<(), Problem> {
    browser.session.cycle_id().await?;
    Ok(browser.session.insert(TICKET, ticket).await?)
}
