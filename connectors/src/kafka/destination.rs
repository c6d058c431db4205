use std::collections::BTreeMap;
use std::time::Duration;

use postroom::{Destination, Event, Failure};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use secrecy::SecretString;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::Sasl;
use super::cluster::{Cluster, bad_settings};
use super::troubles::Troubles;
use crate::broker::Template;
use crate::{Error, Tls, label};

const DEFAULTS: &[(&str, &str)] = &[
    // Java's partitioner, so that a key lands where Debezium and other producers put it.
    ("partitioner", "murmur2_random"),
    // Within the relay's default deadline, so that the error is Kafka's and says more.
    ("message.timeout.ms", "25000"),
    // Room for the largest payload. The topic's own limit still applies.
    ("message.max.bytes", "34000000"),
];

const FIXED: &[(&str, &str)] = &[("enable.idempotence", "true"), ("acks", "all")];

/// Topics to produce to. The key is the aggregate id.
#[derive(Clone, Debug, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct KafkaDestination {
    /// `host:port` of some of the cluster's brokers.
    #[builder(into)]
    pub brokers: Vec<String>,

    pub topic: Template,

    /// Turns TLS on, even if it names no file.
    pub tls: Option<Tls>,

    pub sasl: Option<Sasl>,

    /// Further librdkafka properties.
    #[serde(default)]
    #[builder(default)]
    pub properties: BTreeMap<String, SecretString>,
}

impl KafkaDestination {
    pub fn publisher(&self) -> Result<KafkaPublisher, Error> {
        let cluster = Cluster {
            brokers: &self.brokers,
            tls: self.tls.as_ref(),
            sasl: self.sasl.as_ref(),
            properties: &self.properties,
        };
        let config = cluster.client(DEFAULTS, FIXED)?;
        let troubles = Troubles::default();
        Ok(KafkaPublisher {
            producer: Mutex::new(config.create_with_context(troubles.clone()).map_err(bad_settings)?),
            topic: self.topic.clone(),
            config,
            troubles,
        })
    }
}

/// An idempotent producer, which succeeds only when every in-sync replica has the record.
pub struct KafkaPublisher {
    config: ClientConfig,
    topic: Template,
    producer: Mutex<FutureProducer<Troubles>>,
    troubles: Troubles,
}

impl KafkaPublisher {
    /// An idempotent producer that has met a fatal error refuses everything after it.
    async fn producer(&self) -> Result<FutureProducer<Troubles>, Failure> {
        let mut producer = self.producer.lock().await;
        if let Some((_, error)) = producer.client().fatal_error() {
            tracing::warn!(error, "replacing the Kafka producer");
            let fresh = self.config.create_with_context(self.troubles.clone()).map_err(bad_settings)?;
            let failed = std::mem::replace(&mut *producer, fresh);
            tokio::task::spawn_blocking(move || drop(failed));
        }
        Ok(producer.clone())
    }
}

impl Destination for KafkaPublisher {
    async fn publish(&self, event: &Event) -> Result<(), Failure> {
        let topic = self.topic.render(event);
        if !is_topic(&topic) {
            let text = format!("{topic:?} is not 1 to 249 letters, digits, dots, dashes or underscores");
            return Err(Failure::permanent(text).cause("not a Kafka topic name"));
        }
        let record = FutureRecord::to(&topic).key(&event.aggregate_id).payload(&*event.body).headers(headers(event));
        let sent = self.producer().await?.send(record, Duration::ZERO).await;
        sent.map(drop).map_err(|(error, _)| failure(&topic, &error, &self.troubles))
    }
}

fn is_topic(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len()) && name.bytes().all(allowed) && !matches!(name, "." | "..")
}

fn headers(event: &Event) -> OwnedHeaders {
    let custom = label::custom(event).map(|(name, value)| (name, value.to_owned()));
    let standard = label::standard(event).map(|(name, value)| (name as &str, value));
    standard.chain(custom).fold(OwnedHeaders::new(), |headers, (key, value)| {
        let value = Some(&value);
        headers.insert(Header { key, value })
    })
}

fn failure(topic: &str, error: &KafkaError, troubles: &Troubles) -> Failure {
    let text = format!("topic {topic}: {error}");
    let code = error.rdkafka_error_code();
    if code == Some(RDKafkaErrorCode::MessageTimedOut)
        && let Some(troubles) = troubles.summary()
    {
        return Failure::retry(format!("{text}: {troubles}")).cause("Kafka is unreachable");
    }
    match code {
        Some(RDKafkaErrorCode::MessageSizeTooLarge) => Failure::permanent(text).cause("too large for the Kafka topic"),
        Some(code) => Failure::retry(text).cause(format!("Kafka: {code:?}")),
        None => Failure::retry(text).cause("Kafka did not take the record"),
    }
}
