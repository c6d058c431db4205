use std::convert::Infallible;
use std::future::ready;
use std::num::NonZeroU16;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use lapin::options::{BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::{Channel, Connection, Consumer, ErrorKind, Event};
use secrecy::SecretString;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::delivery::message;
use super::server::Server;
use crate::broker::{Intake, Interruption};
use crate::{Error, Tls};

const DEFAULT_PREFETCH: u16 = 100;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// A quorum queue with no leader neither accepts a consumer nor refuses it.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(15);

const UNREADABLE: &str = "a message has a property or a header name that is not UTF-8; \
                          take it off the queue, unless the queue has a delivery limit";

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
            suspects: 0,
        })
    }
}

pub(crate) struct Reader {
    server: Server,
    queue: ShortString,
    prefetch: u16,
    /// How many messages are yet to be taken one at a time.
    ///
    /// A message that lapin cannot parse ends the connection, which costs every message in hand a
    /// delivery. Taken together again and again, the good ones would reach the queue's limit with it.
    suspects: u16,
}

type Broken = Box<dyn std::error::Error + Send + Sync>;

impl Reader {
    pub async fn consume(&mut self, intake: &Intake, shutdown: &CancellationToken) -> Option<Interruption> {
        let connection = match shutdown.run_until_cancelled(self.server.connect()).await? {
            Ok(connection) => connection,
            Err(error) => return Some(error),
        };
        let events = connection.events_listener();
        let ended = shutdown.run_until_cancelled(self.receive(&connection, intake)).await;
        // Closing sends the last acknowledgements, and returns what is left to the queue.
        let _ = timeout(CLOSE_TIMEOUT, connection.close(200, "OK".into())).await;
        let Err(error) = ended?;

        // `error` may only say that the channel is closed. The events say why.
        if events.any(|event| ready(is_parse_failure(&event))).now_or_never() == Some(true) {
            self.suspects = self.prefetch;
            return Some(UNREADABLE.to_owned());
        }
        Some(error.to_string())
    }

    async fn receive(&mut self, connection: &Connection, intake: &Intake) -> Result<Infallible, Broken> {
        let channel = connection.create_channel().await?;
        loop {
            let prefetch = if self.suspects > 0 { 1 } else { self.prefetch };
            let consumer = timeout(SUBSCRIBE_TIMEOUT, self.subscribe(&channel, prefetch))
                .await
                .map_err(|_| format!("the queue did not answer within {SUBSCRIBE_TIMEOUT:?}"))??;
            tracing::info!(source = %intake.source(), queue = %self.queue, prefetch, "consuming from RabbitMQ");
            self.pump(&channel, consumer, intake).await?;
        }
    }

    async fn subscribe(&self, channel: &Channel, prefetch: u16) -> lapin::Result<Consumer> {
        channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
        let options = BasicConsumeOptions::default();
        channel.basic_consume(self.queue.clone(), "".into(), options, FieldTable::default()).await
    }

    /// Returns after the last suspect, since only a new consumer can have a new prefetch.
    async fn pump(&mut self, channel: &Channel, consumer: Consumer, intake: &Intake) -> Result<(), Broken> {
        let tag = consumer.tag();
        let mut batches = consumer.ready_chunks(self.prefetch.into());
        while let Some(batch) = batches.next().await {
            let mut deliveries = batch.into_iter().collect::<lapin::Result<Vec<_>>>()?;
            let messages: Vec<_> = deliveries.iter_mut().map(|it| message(self.queue.as_str(), it)).collect();
            intake.store(messages).await;

            let last_suspect = self.suspects == 1;
            if last_suspect {
                // Before the acknowledgement, which would send this consumer one more message.
                channel.basic_cancel(tag.clone(), BasicCancelOptions::default()).await?;
            }
            for delivery in deliveries {
                delivery.acker.ack(BasicAckOptions::default()).await?;
            }
            self.suspects = self.suspects.saturating_sub(1);
            if last_suspect {
                return Ok(());
            }
        }
        Err("the broker cancelled the subscription".into())
    }
}

fn is_parse_failure(event: &Event) -> bool {
    matches!(event, Event::Error(error) if matches!(error.kind(), ErrorKind::ParsingError(_)))
}
