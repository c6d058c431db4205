//! Fits an event into SQS, which takes ten attributes, and only non-empty text that is legal in XML.

use std::collections::{BTreeMap, HashMap};

use aws_sdk_sqs::types::{self, MessageAttributeValue, MessageSystemAttributeName};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use postroom::Event;

use crate::broker::Message;
use crate::{label, name};

/// These get an attribute each, where other software will look for them.
const PLAIN: [&str; 7] = [
    label::ID,
    label::TYPE,
    label::TENANT,
    label::AGGREGATE_TYPE,
    label::AGGREGATE_ID,
    label::TRACEPARENT,
    label::TRACESTATE,
];

/// A JSON object with every other header.
const OTHERS: &str = "postroom-headers";

/// Present when the body is not the payload itself: `base64`, or `empty`.
const ENCODING: &str = "postroom-encoding";

pub(super) struct Outgoing {
    pub body: String,
    pub attributes: HashMap<String, MessageAttributeValue>,
}

pub(super) fn encode(event: &Event) -> Outgoing {
    let (plain, mut others): (BTreeMap<&str, _>, _) =
        label::standard(event).partition(|(name, value)| PLAIN.contains(name) && is_legal(value));
    others.extend(label::custom(event).map(|(name, value)| (name, value.to_owned())));
    // JSON escapes control characters, which leaves these two.
    let others = (serde_json::json!(others).to_string()).replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");

    let (body, encoding) = match str::from_utf8(&event.body) {
        Ok("") => ("-".to_owned(), Some("empty")),
        Ok(text) if is_legal(text) => (text.to_owned(), None),
        _ => (BASE64_STANDARD.encode(&event.body), Some("base64")),
    };
    let attributes = plain
        .into_iter()
        .chain([(OTHERS, others)])
        .chain(encoding.map(|encoding| (ENCODING, encoding.to_owned())))
        .map(|(name, value)| (name.to_owned(), string_attribute(value)))
        .collect();
    Outgoing { body, attributes }
}

/// One FIFO group for each aggregate of each tenant.
pub(super) fn group(event: &Event) -> String {
    let group = format!("{}/{}/{}", event.tenant, event.aggregate_type, event.aggregate_id);
    if group.len() <= 128 && group.bytes().all(|byte| byte.is_ascii_graphic()) { group } else { name::hashed(group) }
}

pub(super) fn decode(queue: &str, received: types::Message) -> Message {
    let mut system = received.attributes.unwrap_or_default();
    let mut message = Message {
        origin: format!("{queue}/{}", received.message_id.as_deref().unwrap_or_default()),
        body: received.body.unwrap_or_default().into(),
        fallback_id: received.message_id,
        fallback_type: queue.to_owned(),
        // On a standard queue a group is a share of the throughput, and implies no order.
        fallback_key: (system.remove(&MessageSystemAttributeName::MessageGroupId)).filter(|_| queue.ends_with(".fifo")),
        ..Message::default()
    };

    let mut attributes = received.message_attributes.unwrap_or_default();
    let mut take = |name| attributes.remove(name)?.string_value;
    match take(OTHERS).map(|json| serde_json::from_str::<BTreeMap<String, String>>(&json)) {
        Some(Ok(others)) => others.iter().for_each(|(name, value)| message.add_header(name, value.as_bytes())),
        Some(Err(_)) => message.defect = Some("Its postroom-headers is not an object of strings."),
        None => {}
    }
    match take(ENCODING).as_deref() {
        None => {}
        Some("empty") => message.body.clear(),
        Some("base64") if let Ok(bytes) = BASE64_STANDARD.decode(&message.body) => {
            message.body = bytes.into();
        }
        Some(_) => message.defect = Some("Its body does not match its postroom-encoding."),
    }
    for (name, attribute) in &attributes {
        let text = attribute.string_value().map(str::as_bytes);
        let value = text.or(attribute.binary_value().map(AsRef::as_ref));
        message.add_header(name, value.unwrap_or_default());
    }
    message
}

fn is_legal(text: &str) -> bool {
    let legal = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    text.chars().all(legal)
}

fn string_attribute(value: String) -> MessageAttributeValue {
    let attribute = MessageAttributeValue::builder().data_type("String").string_value(value);
    attribute.build().expect("the data type is set")
}
