use std::collections::HashMap;

use anyhow::{Context, Result};
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use postroom::admin::Summary;
use postroom::{Payload, State};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::libraries;
use super::request::{SECRET, without_tenant};
use crate::outbox::{EXACT, TRACEPARENT, event, json};
use crate::server::Server;
use crate::stage::Stage;

fn to(url: &str) -> String {
    format!("kind = 'webhook'\nurl = '{url}'\nsecrets = ['whsec_bmV3', '{SECRET}']")
}

/// An endpoint that gives one answer to everything. Returns its table, and what it is sent.
async fn endpoint(
    status: u16,
    header: (&'static str, &str),
) -> Result<(String, UnboundedReceiver<(HeaderMap, Bytes)>)> {
    let (record, requests) = unbounded_channel();
    let answer = (StatusCode::from_u16(status)?, [(header.0, header.1.to_owned())]);
    let app = axum::Router::new().fallback(async move |headers: HeaderMap, body: Bytes| {
        let _ = record.send((headers, body));
        answer
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let table = to(&format!("http://{}/events", listener.local_addr()?));
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok((table, requests))
}

/// Sends one event. Returns it, and how many requests that took.
async fn answered(status: u16, header: (&'static str, &str)) -> Result<(Summary, usize)> {
    let (table, requests) = endpoint(status, header).await?;
    let mut sent = Stage::new().await?.send(&table, vec![event!("1", json("{}"))]).await?;
    Ok((sent.remove(0), requests.len()))
}

#[tokio::test]
#[ignore = "needs the senders' libraries from tests/tools/install"]
async fn the_standardwebhooks_library_verifies_a_request_under_each_secret() -> Result<()> {
    let (table, mut requests) = endpoint(204, ("server", "test")).await?;
    let stage = Stage::new().await?;

    let sent = stage.send(&table, vec![event!("é", json(EXACT))]).await?;

    let (headers, body) = requests.try_recv()?;
    let headers: HashMap<_, _> =
        (headers.iter()).map(|(name, value)| Ok((name.as_str(), value.to_str()?))).collect::<Result<_>>()?;
    assert_eq!(headers["webhook-id"], sent[0].id.to_string());
    for (secret, verified) in [(SECRET, true), ("whsec_bmV3", true), ("whsec_b2xk", false)] {
        let job = json!({"secret": secret, "headers": headers, "body": str::from_utf8(&body)?});
        assert_eq!(libraries::call("verify", job).await?["verified"], verified);
    }
    Ok(())
}

#[tokio::test]
async fn another_postroom_takes_the_type_and_the_tenant_from_the_envelope() -> Result<()> {
    let stage = Stage::new().await?;
    let hook = stage.serve(&format!("{}\ntenant_from = '/tenant'", without_tenant("standard"))).await?;
    let events = vec![
        event!("1", json(EXACT), traceparent = TRACEPARENT),
        event!("1", Payload::bytes(&b"\x00\xff"[..], "image/png")),
    ];

    let sent = stage.send(&to(&hook.url()), events).await?;

    let receipts = stage.receipts().await?;
    assert_eq!(sent[0].state, State::Completed);
    assert_eq!(receipts[0].message_id, sent[0].id.to_string());
    assert_eq!((&*receipts[0].tenant, &*receipts[0].event_type), ("acme", "order.paid"));
    assert_eq!(receipts[0].traceparent.as_deref(), Some(TRACEPARENT));
    assert!(receipts[0].body.ends_with(format!(r#""data":{EXACT}}}"#).as_bytes()));
    assert_eq!(serde_json::from_slice::<Value>(&receipts[1].body)?["data_base64"], "AP8=");
    Ok(())
}

#[tokio::test]
async fn a_bare_payload_is_sent_untouched_and_its_headers_cannot_pose_as_ours() -> Result<()> {
    let (table, mut requests) = endpoint(200, ("server", "test")).await?;
    let own = [("host", "elsewhere"), ("tenant", "other")].map(|(k, v)| (k.into(), v.into()));
    let events = vec![event!("é\n", json(EXACT), headers = own.into())];

    Stage::new().await?.send(&format!("{table}\nbody = 'payload'"), events).await?;

    let (headers, body) = requests.try_recv()?;
    assert_eq!(body, EXACT);
    assert_eq!(headers["postroom-tenant"], "acme");
    assert_eq!(headers["postroom-aggregate-id"], "%C3%A9%0A");
    assert_eq!(headers["postroom-header-host"], "elsewhere");
    assert_ne!(headers["host"], "elsewhere");
    Ok(())
}

#[tokio::test]
async fn fixed_headers_are_sent_without_their_white_space() -> Result<()> {
    let (table, mut requests) = endpoint(200, ("server", "test")).await?;
    let headers = r#"headers = { Authorization = "Bearer key\n", User-Agent = "shop" }"#;

    Stage::new().await?.send(&format!("{table}\n{headers}"), vec![event!("1", json("{}"))]).await?;

    let (headers, _) = requests.try_recv()?;
    assert_eq!(headers["authorization"], "Bearer key");
    assert!(headers.get_all("user-agent").iter().eq(["shop"]));
    Ok(())
}

#[tokio::test]
async fn a_fixed_header_that_cannot_be_sent_is_refused_at_start_and_not_quoted() -> Result<()> {
    for header in [
        "Webhook-Id = 'hunter2'",
        "postroom-tenant = 'hunter2'",
        "'x-key: hunter2' = ''",
        r#"x-key = "hunter2\nx-more: 1""#,
        "x-key = 'hunter2', X-Key = 'hunter2'",
    ] {
        let table = format!("name = 'd'\n{}\nheaders = {{ {header} }}", to("http://127.0.0.1:0"));
        let config: postroom_connectors::DestinationConfig = toml::from_str(&table)?;

        let error = config.relay().await.expect_err(header).to_string();

        assert!(error.contains("`headers") && !error.contains("hunter2"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn gone_is_permanent_and_other_errors_are_retried() -> Result<()> {
    for (status, state) in [(410, State::Dead), (400, State::Retryable), (500, State::Retryable)] {
        let (event, _) = answered(status, ("server", "test")).await?;

        assert_eq!((event.state, event.cause), (state, Some(format!("HTTP {status}"))));
    }
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() -> Result<()> {
    let (event, requests) = answered(307, ("location", "/elsewhere")).await?;

    assert_eq!((event.state, requests), (State::Retryable, 1));
    Ok(())
}

#[tokio::test]
async fn retry_after_is_honoured_in_seconds_or_as_a_date_up_to_a_day() -> Result<()> {
    let later = chrono::Utc::now() + chrono::Duration::minutes(330);
    let date = later.format("%a, %d %b %Y %H:%M:%S GMT").to_string();

    for (value, hours) in [("9000", 2..=2), (&*date, 5..=5), ("999999999999", 23..=24)] {
        let (event, _) = answered(429, ("retry-after", value)).await?;

        let wait = event.due_at.context("it is retryable")? - event.changed_at;
        assert!(hours.contains(&wait.num_hours()), "{value}: {wait}");
    }
    Ok(())
}

#[tokio::test]
async fn the_error_for_an_unreachable_endpoint_does_not_quote_its_url() -> Result<()> {
    // Bound and not listening, so that it refuses and nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4()?;
    closed.bind("127.0.0.1:0".parse()?)?;
    let table = to(&format!("http://{}/hunter2", closed.local_addr()?));

    let sent = Stage::new().await?.send(&table, vec![event!("1", json("{}"))]).await?;

    let error = sent[0].error.as_deref().context("it failed")?;
    assert!(error.contains("refused") && !error.contains("hunter2"), "{error}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs Python from tests/tools/install"]
async fn an_https_endpoint_is_reached_only_with_its_authority_and_our_certificate() -> Result<()> {
    let (server, stage) = (Server::start("https")?, Stage::new().await?);
    let table = to(&format!("https://127.0.0.1:{}/events", server.ports[0]));
    let anonymous = format!("tls.ca_file = '{}/ca.pem'", server.folder.display());

    for (aggregate, tls, state) in [
        ("1", server.tls("ca.pem"), State::Completed),
        ("2", server.tls("client.pem"), State::Retryable),
        ("3", anonymous, State::Retryable),
    ] {
        let sent = stage.send(&format!("{table}\n{tls}"), vec![event!(aggregate, json("1"))]).await?;

        assert_eq!(sent[0].state, state, "{tls}: {:?}", sent[0].error);
    }
    Ok(())
}
