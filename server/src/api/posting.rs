use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use chrono::{DateTime, Utc};
use postroom::{Accepted, ConsumerName, EventType, MessageId, Metadata, NewReceipt, Outcome, Payload, Source};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::caller::Sender;
use super::parameters::{NoQuery, Query, optional_time};
use super::{Api, Problem, Routes, body};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(post_receipt)).routes(routes!(post_raw_receipt))
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Posting {
    /// Who sent it. Not the name of a configured source.
    source: Source,
    consumer: ConsumerName,
    /// The sender's own id, which is the same on every retry.
    message_id: MessageId,
    event_type: EventType,
    /// Any JSON value. It is stored as it is written here.
    #[serde(default, deserialize_with = "even_null")]
    #[schema(value_type = Value, required)]
    #[param(ignore, value_type = String)]
    payload: Option<Box<RawValue>>,
    /// 1 if absent.
    schema_version: Option<i32>,
    /// Messages of one key are handled one at a time, in order.
    ordering_key: Option<String>,
    #[serde(default, deserialize_with = "optional_time")]
    not_before: Option<DateTime<Utc>>,
    correlation_id: Option<String>,
    causation_id: Option<String>,
    /// If absent, the request's header of this name.
    traceparent: Option<String>,
    /// If absent, the request's header of this name.
    tracestate: Option<String>,
}

fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(deserializer).map(Some)
}

type Posted = Result<(StatusCode, Json<Accepted>), Problem>;

/// Post a receipt
///
/// Needs a sender key. A 2xx answer means that the receipt is durably stored.
#[utoipa::path(post, path = "/", tag = "receipts", request_body = Posting, responses(
    (status = 202, description = "Accepted", body = Accepted),
    (status = 200, description = "A duplicate, which changed nothing", body = Accepted),
    (status = 409, description = "The identity is taken by other content", body = Problem, content_type = "application/problem+json"),
))]
async fn post_receipt(sender: Sender, _: NoQuery, State(api): State<Api>, headers: HeaderMap, body: Body) -> Posted {
    let mut received = api.bodies.with_payload(body).await?;
    let mut posting: Posting = body::parse(&std::mem::take(&mut received.bytes))?;
    let payload = posting.payload.take().ok_or_else(|| Problem::invalid("payload", "is required"))?;
    accept(&api, &sender, posting, Payload::raw_json(String::from(Box::<str>::from(payload))), &headers).await
}

/// Post a receipt of any bytes
///
/// The whole body is the payload, with the request's `Content-Type`.
#[utoipa::path(post, path = "/raw", tag = "receipts", params(Posting),
    request_body(content_type = "application/octet-stream", description = "The payload"),
    responses(
        (status = 202, description = "Accepted", body = Accepted),
        (status = 200, description = "A duplicate, which changed nothing", body = Accepted),
        (status = 409, description = "The identity is taken by other content", body = Problem, content_type = "application/problem+json"),
    ),
)]
async fn post_raw_receipt(
    sender: Sender,
    Query(posting): Query<Posting>,
    State(api): State<Api>,
    headers: HeaderMap,
    body: Body,
) -> Posted {
    let received = api.bodies.with_payload(body).await?;
    let content_type = header(&headers, CONTENT_TYPE.as_str()).unwrap_or_else(|| "application/octet-stream".into());
    accept(&api, &sender, posting, Payload::bytes(received.bytes.clone(), content_type), &headers).await
}

async fn accept(api: &Api, sender: &Sender, posting: Posting, payload: Payload, headers: &HeaderMap) -> Posted {
    sender.key.may_post(&sender.tenant, &posting.source, &posting.consumer)?;
    let mut metadata = Metadata::default();
    metadata.correlation_id = posting.correlation_id;
    metadata.causation_id = posting.causation_id;
    metadata.read_trace_context(|name| {
        let field = if name == "traceparent" { &posting.traceparent } else { &posting.tracestate };
        field.clone().or_else(|| header(headers, name))
    });
    let receipt = NewReceipt::builder()
        .tenant(&sender.tenant)
        .source(posting.source)
        .consumer(posting.consumer)
        .message_id(posting.message_id)
        .event_type(posting.event_type)
        .payload(payload)
        .maybe_schema_version(posting.schema_version)
        .maybe_ordering_key(posting.ordering_key)
        .maybe_not_before(posting.not_before)
        .metadata(metadata)
        .max_bytes(api.bodies.max_payload)
        .build()?;
    let accepted = api.ingress.accept(receipt).await?;
    match accepted.outcome {
        Outcome::Accepted => Ok((StatusCode::ACCEPTED, Json(accepted))),
        Outcome::Duplicate => Ok((StatusCode::OK, Json(accepted))),
        Outcome::Conflict => {
            let detail = "message_id was already used for other content; the first receipt stands";
            Err(Problem::new(StatusCode::CONFLICT, "conflict", detail).in_field("message_id").because_of(accepted))
        }
    }
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty()).map(Into::into)
}
