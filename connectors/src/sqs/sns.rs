//! The envelope that SNS puts round a message, unless the subscription has raw message delivery.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::wire::Incoming;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope {
    r#type: String,
    message_id: String,
    topic_arn: String,
    message: String,
    subject: Option<String>,
    #[serde(default)]
    message_attributes: BTreeMap<String, Attribute>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attribute {
    r#type: String,
    value: String,
}

/// Gives what was published to the topic, or else the message as it is.
///
/// An envelope comes with no attributes. A message that has some is never opened, or a tenant could emit a
/// payload that looks like an envelope and names another tenant.
pub(super) fn open(received: Incoming) -> Incoming {
    let envelope = received.attributes.is_empty().then(|| serde_json::from_str::<Envelope>(&received.body));
    let is_notification = |it: &Envelope| it.r#type == "Notification" && it.topic_arn.starts_with("arn:");
    let Some(envelope) = envelope.and_then(Result::ok).filter(is_notification) else {
        return received;
    };
    let published = envelope.message_attributes.into_iter().map(|(name, Attribute { r#type, value })| {
        let binary = r#type.starts_with("Binary").then(|| BASE64_STANDARD.decode(&value).ok());
        (name, binary.flatten().unwrap_or_else(|| value.into()))
    });
    let mut attributes: BTreeMap<_, _> = published.collect();
    attributes.insert("sns-topic-arn".to_owned(), envelope.topic_arn.into());
    attributes.extend(envelope.subject.map(|subject| ("sns-subject".to_owned(), subject.into())));
    // SNS can deliver a message twice, and SQS then gives each copy an id of its own.
    Incoming { id: Some(envelope.message_id), body: envelope.message, attributes, ..received }
}
