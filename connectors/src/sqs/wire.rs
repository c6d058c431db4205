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

/// A message as its sender gave it to SQS, or to SNS.
pub(super) struct Incoming {
    pub id: Option<String>,
    pub group: Option<String>,
    pub body: String,
    pub attributes: BTreeMap<String, Vec<u8>>,
}

impl From<types::Message> for Incoming {
    fn from(received: types::Message) -> Self {
        let attributes = received.message_attributes.into_iter().flatten().map(|(name, attribute)| {
            let binary = attribute.binary_value.map(|bytes| bytes.into_inner());
            (name, attribute.string_value.map(String::into_bytes).or(binary).unwrap_or_default())
        });
        Self {
            id: received.message_id,
            group: received.attributes.and_then(|mut it| it.remove(&MessageSystemAttributeName::MessageGroupId)),
            body: received.body.unwrap_or_default(),
            attributes: attributes.collect(),
        }
    }
}

pub(super) fn decode(queue: &str, received: Incoming) -> Message {
    let mut message = Message {
        origin: format!("{queue}/{}", received.id.as_deref().unwrap_or_default()),
        body: received.body.into(),
        fallback_id: received.id,
        fallback_type: queue.to_owned(),
        // On a standard queue a group is a share of the throughput, and implies no order.
        fallback_key: received.group.filter(|_| queue.ends_with(".fifo")),
        ..Message::default()
    };

    let mut attributes = received.attributes;
    match attributes.remove(OTHERS).map(|json| serde_json::from_slice::<BTreeMap<String, String>>(&json)) {
        Some(Ok(others)) => others.iter().for_each(|(name, value)| message.add_header(name, value.as_bytes())),
        Some(Err(_)) => message.defect = Some("Its postroom-headers is not an object of strings."),
        None => {}
    }
    match attributes.remove(ENCODING).as_deref() {
        None => {}
        Some(b"empty") => message.body.clear(),
        Some(b"base64") if let Ok(bytes) = BASE64_STANDARD.decode(&message.body) => {
            message.body = bytes.into();
        }
        Some(_) => message.defect = Some("Its body does not match its postroom-encoding."),
    }
    attributes.iter().for_each(|(name, value)| message.add_header(name, value));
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
