//! What keeps other sites from using an operator's browser against the console.

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use postroom_app::Nonce;

/// Refuses whatever could change something, unless the browser vouches that it comes from one of
/// the console's own pages. There is no token, so a page from one replica can post to another.
pub async fn refuse_cross_site(State(public_origin): State<Option<String>>, request: Request, next: Next) -> Response {
    if request.method().is_safe() || is_same_origin(&request, public_origin.as_deref()) {
        return next.run(request).await;
    }
    let advice = "This request did not come from the console's own pages, so it was refused. \
                  Behind a proxy, pass the Host header on, or configure the public URL.";
    (StatusCode::FORBIDDEN, advice).into_response()
}

fn is_same_origin(request: &Request, public_origin: Option<&str>) -> bool {
    let header = |name: &str| request.headers().get(name).and_then(|v| v.to_str().ok());
    if let Some(site) = header("sec-fetch-site") {
        // Not "same-site": a sibling subdomain is someone else.
        return site == "same-origin";
    }
    // Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
    let Some(origin) = header(ORIGIN.as_str()) else {
        return false;
    };
    if let Some(public) = public_origin {
        return origin == public.trim_end_matches('/');
    }
    let host = header(HOST.as_str()).or(request.uri().authority().map(|host| host.as_str()));
    origin.split_once("://").is_some_and(|(_, from)| Some(from) == host)
}

/// Gives the page a script nonce, and the response its protective headers where it has none.
/// Only the portal can be framed, and only by `portal_origins`.
pub async fn set_headers(State(portal_origins): State<String>, mut request: Request, next: Next) -> Response {
    let framed = !portal_origins.is_empty() && request.uri().path().split('/').nth(1) == Some("portal");
    let ancestors = if framed { &portal_origins } else { "'none'" };
    let nonce = Nonce::new();
    let policy = format!(
        "default-src 'none'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; \
         style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors {ancestors}"
    );
    let policy = HeaderValue::try_from(policy).expect("a nonce and an origin are ASCII");
    request.extensions_mut().insert(nonce);

    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.entry(CONTENT_SECURITY_POLICY).or_insert(policy);
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        // Not "no-referrer": an action returns to the page that posted it.
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    if framed {
        headers.remove(X_FRAME_OPTIONS);
    }
    response
}
