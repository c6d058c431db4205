use std::num::NonZeroU16;
use std::time::Duration;

use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Connection, Consumer};
use secrecy::SecretString;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::server::Server;
use crate::broker::{Intake, Interruption, Message};
use crate::{Error, Tls, label};

const DEFAULT_PREFETCH: u16 = 100;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// A quorum queue with no leader neither accepts a consumer nor refuses it.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(15);

/// The broker's own bookkeeping, which changes from one delivery to the next.
const VOLATILE: [&str; 2] = ["x-delivery-count", "x-acquired-count"];

/// A queue to consume.
#[derive(Clone, Debug, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RabbitMqSource {
    /// `amqp://` or `amqps://`, with the user, password and virtual host.
    #[builder(into)]
    pub url: SecretString,

    #[builder(into)]
    pub queue: String,

    /// The most messages held at once: 100 by default.
    pub prefetch: Option<NonZeroU16>,

    #[serde(default)]
    #[builder(default)]
    pub tls: Tls,
}

impl RabbitMqSource {
    pub(crate) fn reader(&self) -> Result<Reader, Error> {
        let queue = ShortString::try_new(self.queue.as_str()).ok();
        Ok(Reader {
            server: Server::new(&self.url, &self.tls)?,
            queue: (queue.filter(|_| !self.queue.is_empty()))
                .ok_or_else(|| Error::setting("queue", "must be 1 to 255 bytes"))?,
            prefetch: self.prefetch.map_or(DEFAULT_PREFETCH, NonZeroU16::get),
        })
    }
}

pub(crate) struct Reader {
    server: Server,
    queue: ShortString,
    prefetch: u16,
}

impl Reader {
    pub async fn consume(&self, intake: &Intake, shutdown: &CancellationToken) -> Option<Interruption> {
        let connection = match shutdown.run_until_cancelled(self.server.connect()).await? {
            Ok(connection) => connection,
            Err(error) => return Some(error),
        };
        let consuming = async {
            let consumer = match timeout(SUBSCRIBE_TIMEOUT, self.subscribe(&connection)).await {
                Ok(Ok(consumer)) => consumer,
                Ok(Err(error)) => return error.to_string(),
                Err(_) => return format!("the queue did not answer within {SUBSCRIBE_TIMEOUT:?}"),
            };
            tracing::info!(source = %intake.source(), queue = %self.queue, "consuming from RabbitMQ");
            match self.pump(consumer, intake).await {
                Ok(()) => "the broker cancelled the subscription".to_owned(),
                Err(error) => error.to_string(),
            }
        };
        let ended = shutdown.run_until_cancelled(consuming).await;
        // Closing sends the last acknowledgements, and returns what is left to the queue.
        let _ = timeout(CLOSE_TIMEOUT, connection.close(200, "OK".into())).await;
        ended
    }

    async fn subscribe(&self, connection: &Connection) -> lapin::Result<Consumer> {
        let channel = connection.create_channel().await?;
        channel.basic_qos(self.prefetch, BasicQosOptions::default()).await?;
        let options = BasicConsumeOptions::default();
        channel.basic_consume(self.queue.clone(), "".into(), options, FieldTable::default()).await
    }

    async fn pump(&self, consumer: Consumer, intake: &Intake) -> lapin::Result<()> {
        let mut batches = consumer.ready_chunks(self.prefetch.into());
        while let Some(batch) = batches.next().await {
            let mut deliveries = batch.into_iter().collect::<lapin::Result<Vec<_>>>()?;
            let messages: Vec<_> = deliveries.iter_mut().map(|it| self.message(it)).collect();
            intake.store(messages).await;
            for delivery in deliveries {
                delivery.acker.ack(BasicAckOptions::default()).await?;
            }
        }
        Ok(())
    }

    fn message(&self, delivery: &mut Delivery) -> Message {
        let properties = &delivery.properties;
        let text = |value: Option<&ShortString>| {
            let value = value?.as_str();
            (!value.is_empty()).then(|| Message::text(value.as_bytes()))
        };
        let mut message = Message {
            origin: self.queue.to_string(),
            body: std::mem::take(&mut delivery.data).into(),
            fallback_id: text(properties.message_id().as_ref()),
            fallback_type: text(properties.kind().as_ref())
                .or_else(|| text(Some(&delivery.routing_key)))
                .unwrap_or_else(|| self.queue.to_string()),
            ..Message::default()
        };
        for (name, value) in [
            (label::CONTENT_TYPE, properties.content_type()),
            (label::CORRELATION_ID, properties.correlation_id()),
            ("content-encoding", properties.content_encoding()),
        ] {
            message.add_header(name, value.as_ref().map_or("", ShortString::as_str).as_bytes());
        }
        for (name, value) in properties.headers().iter().flat_map(FieldTable::inner) {
            if !VOLATILE.contains(&name.as_str()) {
                message.add_header(name.as_str(), &scalar(value));
            }
        }
        message
    }
}

/// A header's value as text. Tables and arrays, such as `x-death`, come out empty.
fn scalar(value: &AMQPValue) -> Vec<u8> {
    let value: &dyn std::fmt::Display = match value {
        AMQPValue::LongString(text) => return text.as_bytes().to_vec(),
        AMQPValue::ByteArray(bytes) => return bytes.as_slice().to_vec(),
        AMQPValue::ShortString(text) => text,
        AMQPValue::Boolean(flag) => flag,
        AMQPValue::ShortShortInt(number) => number,
        AMQPValue::ShortShortUInt(number) => number,
        AMQPValue::ShortInt(number) => number,
        AMQPValue::ShortUInt(number) => number,
        AMQPValue::LongInt(number) => number,
        AMQPValue::LongUInt(number) => number,
        AMQPValue::LongLongInt(number) => number,
        AMQPValue::Timestamp(number) => number,
        AMQPValue::Float(number) => number,
        AMQPValue::Double(number) => number,
        _ => &"",
    };
    value.to_string().into()
}
