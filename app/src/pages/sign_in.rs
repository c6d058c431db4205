use axum::http::request::Parts;
use axum::response::Response;
use leptos::prelude::*;
use leptos::server_fn::ServerFn;

use crate::actions::session::SignIn;
use crate::frame::render;
use crate::kit::{Announcement, Field, Form, Icon, Shape, fields, typed};
use crate::request::{Browser, Notice, Problem};

pub async fn page(request: Parts) -> Result<Response, Problem> {
    let browser = Browser::of(&request)?;
    let notice = Notice::take(&browser);
    let hidden = fields([("next", &browser.url.text("next").unwrap_or("/"))]);
    Ok(render(&browser, "Sign in", move || {
        provide_context(notice.clone());
        view! {
            <main class="alone">
                <div class="sign-in">
                    <p class="brand"><Icon shape=Shape::MARK />"Postroom"</p>
                    <Form to=SignIn::PATH hidden class="panel stack">
                        <h1>"Sign in"</h1>
                        {notice.map(|notice| view! { <Announcement notice /> })}
                        <Credentials />
                        <button class="button primary">"Sign in"</button>
                    </Form>
                    <p class="muted">
                        "No account yet? An admin adds one under Access, or with "<code>"postroom user add"</code>"."
                    </p>
                </div>
            </main>
        }
        .into_any()
    }))
}

#[component]
fn Credentials() -> impl IntoView {
    let email = typed("email");
    let again = email.is_some();
    view! {
        <Field label="Email">
            <input
                name="email"
                value=email
                inputmode="email"
                autocomplete="username"
                autocapitalize="none"
                required
                autofocus=!again
            />
        </Field>
        <Field label="Password">
            <input name="password" type="password" autocomplete="current-password" required autofocus=again />
        </Field>
    }
}
