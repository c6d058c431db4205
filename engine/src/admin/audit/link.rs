//! A sealed audit row and its hashes, as docs/audit.md specifies them. `migrations/code/audit/seal.sql` computes the
//! same, and this code relies on none of it.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest, Sha256};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgTypeInfo, PgValueRef};
use sqlx::{Decode, FromRow, Postgres, Type};

use crate::Id;

/// The hash before the first row.
pub(super) const START: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// An audit row with its seal. Its types are loose, so that a row that was tampered with can still be read and named.
#[derive(Debug, Serialize, Deserialize, FromRow)]
#[serde(deny_unknown_fields)]
pub(super) struct Link {
    /// Left out of one tenant's export, where it would tell how busy the others are.
    pub number: Option<i64>,
    pub place: i64,
    #[serde(serialize_with = "as_hashed")]
    pub sealed_at: DateTime<Utc>,
    pub id: Id,
    #[serde(serialize_with = "as_hashed")]
    pub at: DateTime<Utc>,
    pub tenant: Option<String>,
    pub actor: String,
    pub login: Option<String>,
    pub channel: String,
    pub action: String,
    pub subject: Option<Id>,
    pub kind: Option<String>,
    pub queue: Option<String>,
    pub version_before: Option<i64>,
    pub version_after: Option<i64>,
    pub result: Option<Id>,
    pub run: Option<Id>,
    pub message_id: Option<String>,
    pub reason: Option<String>,
    pub request_id: Option<String>,
    pub detail: Option<String>,
    pub salt: Option<Hex>,
    pub erased_by: Option<Id>,
    pub text_digest: Option<Hex>,
    pub hash: Hex,
}

/// Bytes that are read as lower-case hex digits.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Hex(pub String);

impl Type<Postgres> for Hex {
    fn type_info() -> PgTypeInfo {
        <Vec<u8> as Type<Postgres>>::type_info()
    }
}

impl<'r> Decode<'r, Postgres> for Hex {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(hex::encode(<&[u8] as Decode<Postgres>>::decode(value)?)))
    }
}

/// What is hashed or signed: each field as its length in bytes, a colon and its text, or as `-` if it is null.
#[derive(Default)]
pub(super) struct Fields(String);

impl Fields {
    pub fn text(self, value: &str) -> Self {
        self.optional(Some(value))
    }

    pub fn optional(mut self, value: Option<&str>) -> Self {
        match value {
            Some(text) => write!(self.0, "{}:{text}", text.len()).expect("writing to memory cannot fail"),
            None => self.0.push('-'),
        }
        self
    }

    pub fn shown(self, value: Option<impl ToString>) -> Self {
        self.optional(value.map(|value| value.to_string()).as_deref())
    }

    pub fn time(self, at: Option<DateTime<Utc>>) -> Self {
        self.shown(at.map(hashed_time))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn hash(&self) -> String {
        hex::encode(Sha256::digest(self.bytes()))
    }
}

fn hashed_time(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Writes a time as it is hashed, so that a reader of the file need not format it.
pub(super) fn as_hashed<S: Serializer>(
    at: &(impl Into<Option<DateTime<Utc>>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (*at).into().map(hashed_time).serialize(serializer)
}

/// The hash over all chains, after one more row.
pub(super) fn extended(total: &str, row: &Hex) -> String {
    Fields::default().text(total).text(&row.0).hash()
}

impl Link {
    /// What its hash must be, after a row with the hash `previous`.
    pub fn hash_after(&self, previous: &str) -> String {
        (Fields::default().text(previous).shown(Some(self.place)).time(Some(self.sealed_at)))
            .shown(Some(self.id))
            .time(Some(self.at))
            .optional(self.tenant.as_deref())
            .text(&self.actor)
            .optional(self.login.as_deref())
            .text(&self.channel)
            .text(&self.action)
            .shown(self.subject)
            .optional(self.kind.as_deref())
            .optional(self.queue.as_deref())
            .shown(self.version_before)
            .shown(self.version_after)
            .shown(self.result)
            .shown(self.run)
            .optional(self.text_digest.as_ref().map(|digest| &*digest.0))
            .hash()
    }

    /// Whether its free text is what was sealed. Erased text must be wholly gone.
    pub fn text_fits(&self) -> bool {
        let text = [&self.message_id, &self.reason, &self.request_id, &self.detail];
        match (&self.text_digest, &self.salt, self.erased_by) {
            (Some(digest), Some(salt), None) => {
                let salted = Fields::default().text(&salt.0);
                text.into_iter().fold(salted, |fields, value| fields.optional(value.as_deref())).hash() == digest.0
            }
            (Some(_), None, Some(_)) | (None, None, None) => text.into_iter().all(Option::is_none),
            _ => false,
        }
    }
}
