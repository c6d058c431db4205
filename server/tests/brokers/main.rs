//! From one `postroom` process's outbox, through a real broker, to another's inbox, while all three
//! are killed. Set `POSTROOM_TEST_FULL=1` for the long form, and `POSTROOM_TEST_BINARY` to try another
//! build, such as a release.

#![cfg(any(feature = "rabbitmq", feature = "kafka", feature = "sqs"))]

#[cfg(all(feature = "rabbitmq", feature = "kafka", feature = "sqs"))]
mod examples;
mod node;
mod round_trip;
#[path = "../../../connectors/tests/connectors/server.rs"]
mod server;
#[path = "../../../connectors/tests/connectors/tools.rs"]
mod tools;

use anyhow::Result;
use tokio::sync::Mutex;

use round_trip::{Broker, round_trip};
use server::Server;

static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

#[cfg(feature = "rabbitmq")]
#[tokio::test]
#[ignore = "needs RabbitMQ from connectors/tests/tools/install"]
async fn every_event_has_one_effect_in_order_through_rabbitmq() -> Result<()> {
    let _turn = ONE_AT_A_TIME.lock().await;
    let server = Server::start("rabbitmq")?;
    let url = format!("amqp://postroom:rabbit-password@127.0.0.1:{}/%2f", server.ports[0]);

    round_trip(Broker {
        source: format!("url = '{url}'\nqueue = 'events'"),
        destination: format!("url = '{url}'\nrouting_key = 'events'"),
        survives_restart: true,
        keeps_order: true,
        server,
    })
    .await
}

#[cfg(feature = "kafka")]
#[tokio::test]
#[ignore = "needs Kafka from connectors/tests/tools/install"]
async fn every_event_has_one_effect_in_order_through_kafka() -> Result<()> {
    let _turn = ONE_AT_A_TIME.lock().await;
    let server = Server::start("kafka")?;
    let brokers = format!("brokers = ['127.0.0.1:{}']", server.ports[0]);

    round_trip(Broker {
        source: format!(
            "{brokers}\ntopics = ['order-events']\ngroup = 'test'
             [source.properties]
             'heartbeat.interval.ms' = '500'
             'session.timeout.ms' = '3000'"
        ),
        destination: format!("{brokers}\ntopic = '{{aggregate_type}}-events'"),
        survives_restart: true,
        keeps_order: true,
        server,
    })
    .await
}

#[cfg(feature = "sqs")]
async fn through_sqs(queue: &str) -> Result<()> {
    let _turn = ONE_AT_A_TIME.lock().await;
    let server = Server::start("sqs")?;
    let table = format!(
        "region = 'us-east-1'\nendpoint = 'http://127.0.0.1:{}'\nqueue = '{queue}'
         credentials = {{ access_key_id = 'test', secret_access_key = 'test' }}",
        server.ports[0]
    );

    round_trip(Broker {
        source: table.clone(),
        destination: table,
        // The emulator keeps its queues in memory.
        survives_restart: false,
        keeps_order: queue.ends_with(".fifo"),
        server,
    })
    .await
}

#[cfg(feature = "sqs")]
#[tokio::test]
#[ignore = "needs moto from connectors/tests/tools/install"]
async fn every_event_has_one_effect_in_order_through_an_sqs_fifo_queue() -> Result<()> {
    through_sqs("events.fifo").await
}

#[cfg(feature = "sqs")]
#[tokio::test]
#[ignore = "needs moto from connectors/tests/tools/install"]
async fn every_event_has_one_effect_through_a_standard_sqs_queue() -> Result<()> {
    through_sqs("events").await
}
