use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::frames::NOT_UTF8;
use crate::broker::Message;
use crate::label;

/// The broker's own bookkeeping, which changes from one delivery to the next.
const VOLATILE: [&str; 2] = ["x-delivery-count", "x-acquired-count"];

pub(super) fn message(queue: &str, delivery: &mut Delivery) -> Message {
    let properties = &delivery.properties;
    let text = |value: Option<&ShortString>| {
        let value = value?.as_str();
        (!value.is_empty()).then(|| Message::text(value.as_bytes()))
    };
    let mut message = Message {
        origin: queue.to_owned(),
        body: std::mem::take(&mut delivery.data).into(),
        fallback_id: text(properties.message_id().as_ref()),
        fallback_type: text(properties.kind().as_ref())
            .or_else(|| text(Some(&delivery.routing_key)))
            .unwrap_or_else(|| queue.to_owned()),
        ..Message::default()
    };
    if text(properties.cluster_id().as_ref()).as_deref() == Some(NOT_UTF8) {
        message.defect = Some("Its routing key, a property or the name of a header is not UTF-8.");
    }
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
