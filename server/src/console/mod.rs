//! Serves the operator console: the `app` crate's pages and actions, behind sessions, a guard
//! against cross-site requests and a content security policy.

mod admission;
mod assets;
mod protection;
mod sessions;

use axum::{Extension, Router, middleware};
use postroom::Postroom;
use postroom_app::Console;

/// How the console is reached.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Whether browsers may send the console's cookies over HTTPS only.
    pub secure_cookies: bool,
    /// The origin that browsers use, such as `https://postroom.example.com`, where a proxy
    /// rewrites the `Host` header.
    pub public_origin: Option<String>,
}

/// Every route of the console, and the fallback.
pub fn router(postroom: Postroom, options: Options) -> Router {
    let sessions = sessions::layer(&postroom, options.secure_cookies);
    let console = Console { postroom, asset_folder: assets::FOLDER, secure_cookies: options.secure_cookies };
    postroom_app::routes()
        .layer(sessions)
        .layer(Extension(console))
        .layer(middleware::from_fn_with_state(admission::Admission::new(), admission::admit))
        .merge(assets::routes())
        .route_layer(middleware::from_fn_with_state(options.public_origin, protection::refuse_cross_site))
        .layer(middleware::from_fn(protection::set_headers))
}
