use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::names::{check_name, check_text, check_time};
use crate::{Error, Result};

/// A message's content. Postroom stores and hands on exactly these bytes.
#[derive(Clone)]
pub struct Payload {
    pub(crate) bytes: Bytes,
    pub(crate) content_type: String,
}

impl Payload {
    /// The size limit unless a message sets its own: 4 MiB.
    pub const DEFAULT_MAX_BYTES: usize = 4 << 20;
    /// The highest size limit that a message can set: 32 MiB.
    pub const MAX_BYTES: usize = 32 << 20;

    pub(crate) const JSON: &str = "application/json";

    /// A value, as JSON.
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let bytes = serde_json::to_vec(value).map_err(|error| Error::invalid("payload", error.to_string()))?;
        Ok(Self::raw_json(bytes))
    }

    /// JSON text as it arrived, untouched.
    pub fn raw_json(bytes: impl Into<Bytes>) -> Self {
        Self::bytes(bytes, Self::JSON)
    }

    /// Bytes of any media type.
    pub fn bytes(bytes: impl Into<Bytes>, content_type: impl Into<String>) -> Self {
        Self { bytes: bytes.into(), content_type: content_type.into() }
    }

    /// Returns the limit that applies.
    pub(crate) fn check(&self, max_bytes: Option<usize>) -> Result<i32> {
        check_name("content_type", &self.content_type, 256)?;
        let limit = max_bytes.unwrap_or(Self::DEFAULT_MAX_BYTES).min(Self::MAX_BYTES);
        if self.bytes.len() > limit {
            return Err(Error::TooLarge { size: self.bytes.len(), limit });
        }
        Ok(limit as i32)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Payload({} bytes of {})", self.bytes.len(), self.content_type)
    }
}

/// The optional fields that receipts and events share, for checking.
pub(crate) struct Extras<'a> {
    pub schema_version: i32,
    pub not_before: Option<DateTime<Utc>>,
    pub correlation_id: Option<&'a str>,
    pub causation_id: Option<&'a str>,
    pub traceparent: Option<&'a str>,
    pub tracestate: Option<&'a str>,
    pub headers: Option<&'a BTreeMap<String, String>>,
}

impl Extras<'_> {
    pub fn check(&self) -> Result<()> {
        if self.schema_version < 1 {
            return Err(Error::invalid("schema_version", "must be 1 or more"));
        }
        check_time("not_before", self.not_before)?;
        for (field, text, max_bytes) in [
            ("correlation_id", self.correlation_id, 256),
            ("causation_id", self.causation_id, 256),
            ("traceparent", self.traceparent, 256),
            ("tracestate", self.tracestate, 1024),
        ] {
            text.map_or(Ok(()), |text| check_name(field, text, max_bytes))?;
        }
        let mut texts = self.headers.into_iter().flatten().flat_map(|(name, value)| [name, value]);
        texts.try_for_each(|text| check_text("headers", text))
    }
}
