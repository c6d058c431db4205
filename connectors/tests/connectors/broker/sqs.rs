//! Against moto, an emulator.

use anyhow::Result;
use postroom::{Payload, State};
use serde_json::{Value, json};

use super::scenarios::{a_message_passes, common_tests};
use super::{Pipe, shared, unique_name};
use crate::outbox::{event, json};
use crate::server::Server;
use crate::stage::Stage;
use crate::webhook::request::client;

common_tests!();

async fn open() -> Result<Pipe> {
    let attributes = json!({"FifoQueue": "true", "VisibilityTimeout": "5"});
    open_queue(format!("{}.fifo", unique_name()), attributes).await
}

async fn open_queue(name: String, attributes: Value) -> Result<Pipe> {
    let server = shared("sqs").await?;
    call(&server, "CreateQueue", json!({"QueueName": name, "Attributes": attributes})).await?;
    let destination = format!(
        "kind = 'sqs'\nregion = 'us-east-1'\nendpoint = 'http://127.0.0.1:{}'\nqueue = '{name}'
         credentials = {{ access_key_id = 'test', secret_access_key = 'test' }}",
        server.ports[0]
    );
    Ok(Pipe { source: format!("{destination}\nconsumers = ['work']"), destination, name, server })
}

/// The emulator takes the service and the region from the signature, and does not check it.
async fn call(server: &Server, action: &str, body: Value) -> Result<Value> {
    let request = (client().post(format!("http://127.0.0.1:{}/", server.ports[0])))
        .header("authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/sqs/aws4_request")
        .header("content-type", "application/x-amz-json-1.0")
        .header("x-amz-target", format!("AmazonSQS.{action}"));
    let response = request.body(body.to_string()).send().await?.error_for_status()?;
    Ok(serde_json::from_slice(&response.bytes().await?)?)
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_standard_queue_works_by_name_or_by_url() -> Result<()> {
    let pipe = open_queue(unique_name(), json!({})).await?;
    let found = call(&pipe.server, "GetQueueUrl", json!({"QueueName": pipe.name})).await?;
    let url = found["QueueUrl"].as_str().unwrap_or_default();

    a_message_passes(&pipe.source.replace(&pipe.name, url), &pipe.destination).await
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn another_senders_message_is_known_by_its_sqs_id_and_group() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    let _source = stage.serve(&format!("{}\ntenant = 'acme'", pipe.source)).await?;
    let message = json!({
        "QueueUrl": pipe.name, "MessageBody": "{}", "MessageGroupId": "g", "MessageDeduplicationId": "d",
    });

    let sent = call(&pipe.server, "SendMessage", message).await?;

    let receipt = &stage.wait_for_receipts(1).await?[0];
    assert_eq!(sent["MessageId"], receipt.message_id);
    assert_eq!(receipt.ordering_key.as_deref(), Some("g"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_missing_queue_is_retried_and_what_sqs_can_never_take_is_dead() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    let by_id = pipe.destination.replace(&pipe.name, "{aggregate_id}");
    let url = format!("http://127.0.0.1:{}/1/theirs", pipe.server.ports[0]);
    let large = Payload::bytes(vec![0; 800 << 10], "image/png");
    let events = vec![event!("missing", json("1")), event!(url, json("1")), event!("large", large)];

    let sent = stage.send(&by_id, events).await?;

    assert!(sent.iter().map(|it| it.state).eq([State::Retryable, State::Dead, State::Dead]));
    assert_eq!(sent[1].cause.as_deref(), Some("not an SQS queue name"));
    assert_eq!(sent[2].cause.as_deref(), Some("too large for SQS"));
    Ok(())
}
