//! Files that the console hands out: a payload's exact bytes, a message, a tenant, the audit trail, and whom an incident touched.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use postroom::Id;
use postroom::admin::{self, Format, IncidentRows};

use super::audit;
use crate::request::{Problem, Visit};

pub fn routes() -> Router {
    Router::new()
        .route("/messages/{id}/payload", get(payload))
        .route("/messages/{id}/export", get(message))
        .route("/privacy/export", get(tenant))
        .route("/unrouted/{id}/payload", get(unrouted))
        .route("/audit/export", get(audit::files::rows))
        .route("/audit/chain", get(audit::files::chain))
        .route("/audit/checkpoint", get(audit::files::checkpoint))
        .route("/incidents/{id}/export", get(incident))
}

async fn payload(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&["conflict"])?;
    let id: Id = visit.path_id()?;
    let tenant = visit.tenant_admin()?;
    let (body, name) = match visit.url.get("conflict")? {
        Some(number) => (tenant.conflict_payload(id, number, None).await?, format!("{id}-conflict-{number}")),
        None => (tenant.payload(id, None).await?, id.to_string()),
    };
    Ok(bytes(&name, body))
}

async fn message(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[])?;
    let id: Id = visit.path_id()?;
    let chunks = visit.tenant_admin()?.export_message(id).await?;
    Ok(export(visit, &id.to_string(), Format::JsonLines, chunks))
}

async fn tenant(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[])?;
    let tenant = visit.tenant_admin()?;
    // A tenant's name can be any text, and this goes into a header.
    let name = tenant.tenant().as_str().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let chunks = tenant.export().await?;
    Ok(export(visit, &format!("tenant-{name}"), Format::JsonLines, chunks))
}

async fn unrouted(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[])?;
    let id: Id = visit.path_id()?;
    Ok(bytes(&id.to_string(), visit.admin.unrouted_payload(id, None).await?))
}

fn bytes(name: &str, body: admin::Body) -> Response {
    let ending = if body.content_type.contains("json") { "json" } else { "bin" };
    // Never the sender's own content type: a stored page must not run on the console's origin.
    attachment("application/octet-stream", &format!("{name}.{ending}"), body.bytes.into())
}

async fn incident(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&["rows", "format"])?;
    let format: Format = visit.url.text("format").unwrap_or_default().parse()?;
    let rows: IncidentRows = visit.url.text("rows").unwrap_or_default().parse()?;
    let id: Id = visit.path_id()?;
    let chunks = visit.admin.export_incident(visit.tenant.as_ref(), id, rows, format).await?;
    Ok(export(visit, &format!("incident-{id}-{rows}"), format, chunks))
}

/// Streams for as long as the session and its grants stay as they are.
pub(super) fn export(
    visit: Visit,
    name: &str,
    format: Format,
    chunks: impl Stream<Item = postroom::Result<Bytes>> + Send + 'static,
) -> Response {
    // Without a byte-order mark, Excel reads accents wrongly. Programs export through the API, which sends none.
    let mark = (format == Format::Csv).then(|| Ok(Bytes::from("\u{feff}")));
    let while_allowed = stream::iter(mark).chain(chunks).err_into().and_then(move |chunk| {
        let visit = visit.clone();
        async move { visit.recheck().await.map(|()| chunk) }
    });
    attachment(format.media_type(), &format!("{name}.{format}"), Body::from_stream(while_allowed))
}

pub(super) fn attachment(content_type: &str, name: &str, body: Body) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type.to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".to_owned()),
    ];
    (headers, body).into_response()
}
