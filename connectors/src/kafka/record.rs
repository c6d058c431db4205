use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};
use sha2::{Digest, Sha256};

use crate::broker::Message;

/// The event type of a record with a null value and no type of its own.
const TOMBSTONE: &str = "tombstone";

pub(super) fn message(record: &BorrowedMessage) -> Message {
    let origin = format!("{}/{}/{}", record.topic(), record.partition(), record.offset());
    let (body, fallback_type) = match record.payload() {
        Some(value) => (Bytes::copy_from_slice(value), record.topic()),
        None => (Bytes::from_static(b"null"), TOMBSTONE),
    };
    let mut message = Message {
        fallback_id: Some(origin.clone()),
        fallback_type: fallback_type.to_owned(),
        fallback_key: record.key().filter(|key| !key.is_empty()).map(Message::text),
        fingerprint: Some(fingerprint(record)),
        origin,
        body,
        ..Message::default()
    };
    if let Some(headers) = record.headers() {
        for index in 0..headers.count() {
            // rdkafka panics on a name that is not UTF-8, and the record would come back for ever.
            match catch_unwind(AssertUnwindSafe(|| headers.get(index))) {
                Ok(header) => message.add_header(header.key, header.value.unwrap_or_default()),
                Err(_) => message.defect = Some("The name of a header is not UTF-8."),
            }
        }
    }
    message
}

/// Receipts keep this, so it must never change.
fn fingerprint(record: &BorrowedMessage) -> [u8; 32] {
    let mut hash = Sha256::new();
    hash.update(record.timestamp().to_millis().unwrap_or(-1).to_be_bytes());
    for part in [record.key(), record.payload()] {
        hash.update(part.map_or(-1, |bytes| bytes.len() as i64).to_be_bytes());
        hash.update(part.unwrap_or_default());
    }
    hash.finalize().into()
}
