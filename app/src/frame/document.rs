use std::sync::Arc;

use axum::response::{Html, IntoResponse, Response};
use chrono::Utc;
use hydration_context::SsrSharedContext;
use leptos::prelude::*;

use crate::kit::Clock;
use crate::request::Browser;

/// Renders a whole document at once. Its data is already loaded, so its status is already known.
pub fn render(browser: &Browser, title: &str, body: impl FnOnce() -> AnyView) -> Response {
    let folder = browser.console.asset_folder;
    let options = LeptosOptions::builder().output_name("console").site_pkg_dir(folder).build();
    let owner = Owner::new_root(Some(Arc::new(SsrSharedContext::new_islands())));
    let html = owner.with(|| {
        provide_context(browser.nonce.clone());
        provide_context(browser.url.clone());
        provide_context(Clock { now: Utc::now(), zone: browser.zone() });
        view! {
            <!DOCTYPE html>
            <html lang="en" data-theme=browser.theme()>
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title>{format!("{title} · Postroom")}</title>
                    <link rel="icon" href=format!("/{folder}/icon.svg") />
                    <link rel="stylesheet" href=format!("/{folder}/console.css") />
                    {(!browser.polling).then(|| view! { <HydrationScripts options islands=true /> })}
                </head>
                <body>{body()}</body>
            </html>
        }
        .to_html()
    });
    owner.unset_with_forced_cleanup();
    Html(html).into_response()
}
