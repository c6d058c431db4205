//! Against moto, an emulator.

mod environment;

use anyhow::Result;
use postroom::{Payload, State};
use serde_json::{Value, json};

use super::scenarios::{a_message_passes, common_tests};
use super::{Pipe, shared, unique_name};
use crate::outbox::{event, json};
use crate::server::Server;
use crate::stage::{Stage, until};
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

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn an_event_over_the_queues_own_size_limit_is_dead_at_once() -> Result<()> {
    let (pipe, stage) = (open_queue(unique_name(), json!({"MaximumMessageSize": "2048"})).await?, Stage::new().await?);
    let events = vec![event!("1", Payload::bytes("x".repeat(3000), "text/plain")), event!("2", json("1"))];

    let sent = stage.send(&pipe.destination, events).await?;

    assert_eq!((sent[0].state, sent[1].state), (State::Dead, State::Completed));
    assert_eq!(sent[0].cause.as_deref(), Some("too large for SQS"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn messages_stay_hidden_while_the_database_is_stuck_and_are_released_at_shutdown() -> Result<()> {
    let pipe = open_queue(unique_name(), json!({"VisibilityTimeout": "2"})).await?;
    let (sender, stage) = (Stage::new().await?, Stage::new().await?);
    let source = stage.serve(&format!("{}\nreceivers = 1", pipe.source)).await?;
    let _lock = stage.block_accepts().await?;
    sender.send(&pipe.destination, vec![event!("1", json("1"))]).await?;
    let hidden = json!({"QueueUrl": pipe.name, "AttributeNames": ["ApproximateNumberOfMessagesNotVisible"]});
    until("the source to have it", async || {
        let found = call(&pipe.server, "GetQueueAttributes", hidden.clone()).await?;
        Ok((found["Attributes"]["ApproximateNumberOfMessagesNotVisible"] == "1").then_some(()))
    })
    .await?;
    let receive = |wait| call(&pipe.server, "ReceiveMessage", json!({"QueueUrl": pipe.name, "WaitTimeSeconds": wait}));

    assert_eq!(receive(3).await?["Messages"][0], Value::Null);
    source.stop().await?;
    assert_eq!(receive(3).await?["Messages"][0]["Body"], "1");
    Ok(())
}

/// As the SNS guide shows one, without its signature.
fn sns_envelope(id: &str) -> String {
    let envelope = json!({
        "Type": "Notification",
        "MessageId": id,
        "TopicArn": "arn:aws:sns:us-east-1:123456789012:orders",
        "Subject": "Paid",
        "Message": crate::outbox::EXACT,
        "Timestamp": "2026-01-01T00:00:00.000Z",
        "MessageAttributes": {
            "tenant": {"Type": "String", "Value": "globex"},
            "type": {"Type": "String", "Value": "order.paid"},
            "raw": {"Type": "Binary", "Value": "AP8="},
        },
    });
    envelope.to_string()
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn an_sns_envelope_is_opened_unless_it_is_the_payload_of_an_event() -> Result<()> {
    let (pipe, stage) = (open_queue(unique_name(), json!({})).await?, Stage::new().await?);
    for id in ["n1", "n1", "n2"] {
        call(&pipe.server, "SendMessage", json!({"QueueUrl": pipe.name, "MessageBody": sns_envelope(id)})).await?;
    }
    let _source = stage.serve(&format!("{}\nreceivers = 1", pipe.source)).await?;
    stage.wait_for_receipts(2).await?;
    stage.send(&pipe.destination, vec![event!("1", json(&sns_envelope("n3")))]).await?;

    let receipts = stage.wait_for_receipts(3).await?;

    let first = receipts.iter().find(|it| it.message_id == "n1").expect("SNS's id is the message id");
    assert_eq!((&*first.tenant, &*first.event_type), ("globex", "order.paid"));
    assert_eq!(first.body, crate::outbox::EXACT.as_bytes());
    assert_eq!([&first.headers["raw"], &first.headers["sns-subject"]], ["base64:AP8=", "Paid"]);
    assert_eq!((&*receipts[2].tenant, &*receipts[2].body), ("acme", sns_envelope("n3").as_bytes()));
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_source_can_keep_sns_envelopes_whole() -> Result<()> {
    let (pipe, stage) = (open_queue(unique_name(), json!({})).await?, Stage::new().await?);
    call(&pipe.server, "SendMessage", json!({"QueueUrl": pipe.name, "MessageBody": sns_envelope("n1")})).await?;

    let _source = stage.serve(&format!("{}\ntenant = 'acme'\nunwrap_sns = false", pipe.source)).await?;

    assert_eq!(stage.wait_for_receipts(1).await?[0].body, sns_envelope("n1").as_bytes());
    Ok(())
}
