use axum::Json;
use axum::http::HeaderValue;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use postroom::admin::{Body, Moment, Relative, Summary};
use utoipa_axum::routes;

use super::caller::Subject;
use super::parameters::{Last, NoQuery};
use super::{Answer, Items, Problem, Routes, items};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get))
        .routes(routes!(payload))
        .routes(routes!(conflict_payload))
        .routes(routes!(timeline))
        .routes(routes!(lineage))
}

/// Read a message, without its payload
#[utoipa::path(get, path = "/{id}", responses((status = 200, body = Summary)))]
async fn get(subject: Subject, _: NoQuery) -> Answer<Summary> {
    Ok(Json(subject.tenant.get(subject.id).await?))
}

/// Download a payload
///
/// Needs the operator role, and is audited.
#[utoipa::path(get, path = "/{id}/payload", responses((status = 200, description = "The exact bytes", content_type = "*/*")))]
async fn payload(Subject { tenant, id, .. }: Subject, _: NoQuery) -> Result<Response, Problem> {
    Ok(download(tenant.payload(id, None).await?))
}

/// Download the payload of a conflicting delivery
///
/// The timeline gives the numbers. Needs the operator role, and is audited.
#[utoipa::path(get, path = "/{id}/conflicts/{number}/payload", responses((status = 200, description = "The exact bytes", content_type = "*/*")))]
async fn conflict_payload(
    Subject { tenant, id, .. }: Subject,
    Last(number): Last<i32>,
    _: NoQuery,
) -> Result<Response, Problem> {
    Ok(download(tenant.conflict_payload(id, number, None).await?))
}

/// Read what has happened to a message, oldest first
#[utoipa::path(get, path = "/{id}/timeline", responses((status = 200, body = Items<Moment>)))]
async fn timeline(Subject { tenant, id, .. }: Subject, _: NoQuery) -> Answer<Items<Moment>> {
    items(tenant.timeline(id).await?)
}

/// Read the tree of replays and corrections that a message belongs to, oldest first
#[utoipa::path(get, path = "/{id}/lineage", responses((status = 200, body = Items<Relative>)))]
async fn lineage(Subject { tenant, id, .. }: Subject, _: NoQuery) -> Answer<Items<Relative>> {
    items(tenant.lineage(id).await?)
}

/// The sender chose the content type, so no browser may render this as a page of ours.
pub fn download(body: Body) -> Response {
    let content_type =
        HeaderValue::try_from(body.content_type).unwrap_or(HeaderValue::from_static("application/octet-stream"));
    let inert = [(CONTENT_DISPOSITION, "attachment"), (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'")];
    ([(CONTENT_TYPE, content_type)], inert, body.bytes).into_response()
}
