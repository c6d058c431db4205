//! The wasm, its loader and the style sheet, which `build.rs` compressed into the binary.

use std::io::Read;

use axum::Router;
use axum::extract::Path;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use flate2::read::GzDecoder;

/// Where this build's assets are. The name changes with their content.
pub const FOLDER: &str = concat!("assets/", env!("ASSET_VERSION"));

macro_rules! packed {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")).as_slice()
    };
}

pub fn routes() -> Router {
    Router::new().route("/assets/{version}/{name}", get(asset))
}

async fn asset(Path((version, name)): Path<(String, String)>, request: HeaderMap) -> Response {
    let (content_type, packed) = match name.as_str() {
        "console.css" => ("text/css; charset=utf-8", packed!("console.css")),
        "console.js" => ("text/javascript; charset=utf-8", packed!("console.js")),
        "console.wasm" | "console_bg.wasm" => ("application/wasm", packed!("console.wasm")),
        "icon.svg" => ("image/svg+xml", packed!("icon.svg")),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    // During a rolling deploy, another build's page may ask this one. Its style sheet is better
    // than none, but must not be remembered under the other's name.
    let caching = if version == env!("ASSET_VERSION") { "public, max-age=31536000, immutable" } else { "no-store" };
    let headers = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, caching), (VARY, "accept-encoding")];
    let accepted = request.get(ACCEPT_ENCODING).and_then(|v| v.to_str().ok());
    if accepted.is_some_and(|encodings| encodings.contains("gzip")) {
        return (headers, [(CONTENT_ENCODING, "gzip")], packed).into_response();
    }
    let unpacked = tokio::task::spawn_blocking(move || {
        let mut plain = Vec::new();
        GzDecoder::new(packed).read_to_end(&mut plain).map(|_| plain)
    });
    match unpacked.await {
        Ok(Ok(plain)) => (headers, plain).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
