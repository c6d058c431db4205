//! Postroom's operator console.
//!
//! Pages are rendered on the server (`ssr`), from what the engine's `Admin` lets the signed-in
//! operator see. Actions are server functions that plain forms post to. Only [`islands`] is
//! compiled for the browser (`hydrate`).

#[cfg(feature = "ssr")]
mod actions;
#[cfg(feature = "ssr")]
mod frame;
pub mod islands;
#[cfg(feature = "ssr")]
mod kit;
#[cfg(feature = "ssr")]
mod pages;
#[cfg(feature = "ssr")]
mod request;

#[cfg(feature = "ssr")]
pub use {
    leptos::nonce::Nonce,
    leptos::server_fn::axum::server_fn_paths,
    pages::routes,
    request::{Browser, Console, Problem, SignOn},
};

/// Called by the page once the wasm has loaded, before each island is hydrated.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_islands();
}
