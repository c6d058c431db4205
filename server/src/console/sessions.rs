//! Sessions in PostgreSQL, so that any replica can serve any request.

use async_trait::async_trait;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::COOKIE;
use chrono::DateTime;
use postroom::Postroom;
use postroom::access::{Session, Sessions};
use tower_sessions::cookie::SameSite;
use tower_sessions::cookie::time::{Duration, OffsetDateTime};
use tower_sessions::session::{Id, Record};
use tower_sessions::session_store::{Error, Result};
use tower_sessions::{Expiry, SessionManagerLayer, SessionStore};

/// A session is written only at sign-in and at a password change, so this runs from then. A
/// forgotten tab that keeps polling does not extend it.
const LIFETIME: Duration = Duration::hours(12);

pub fn layer(postroom: &Postroom, secure: bool) -> SessionManagerLayer<Store> {
    // With the prefix, browsers do not let a sibling subdomain set the cookie.
    let name = if secure { "__Host-postroom-session" } else { "postroom-session" };
    SessionManagerLayer::new(Store(postroom.access().sessions()))
        .with_name(name)
        .with_secure(secure)
        // Not Strict: a link in an alert must open signed in.
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(LIFETIME))
}

/// Another program on the same host or domain may set a cookie that is not UTF-8. The cookie parser would then skip
/// the whole header, and the session's cookie with it.
pub async fn drop_unreadable_cookies(mut request: Request) -> Request {
    let cookies =
        request.headers().get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    let readable = cookies.filter(|cookie| cookie.is_ascii()).collect::<Vec<_>>().join(&b';');
    if let Ok(header) = HeaderValue::from_bytes(&readable) {
        request.headers_mut().insert(COOKIE, header);
    }
    request
}

#[derive(Debug, Clone)]
pub struct Store(Sessions);

#[async_trait]
impl SessionStore for Store {
    async fn create(&self, record: &mut Record) -> Result<()> {
        let session = encode(record)?;
        while !self.0.create(&key(&record.id), &session).await.map_err(backend)? {
            record.id = Id::default();
        }
        Ok(())
    }

    async fn save(&self, record: &Record) -> Result<()> {
        self.0.save(&key(&record.id), &encode(record)?).await.map_err(backend)
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let Some(session) = self.0.load(&key(id)).await.map_err(backend)? else {
            return Ok(None);
        };
        Ok(Some(Record {
            id: *id,
            data: serde_json::from_slice(&session.data).map_err(|e| Error::Decode(e.to_string()))?,
            expiry_date: OffsetDateTime::from_unix_timestamp(session.expires_at.timestamp())
                .map_err(|e| Error::Decode(e.to_string()))?,
        }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        self.0.delete(&key(id)).await.map_err(backend)
    }
}

fn key(id: &Id) -> [u8; 16] {
    id.0.to_be_bytes()
}

fn encode(record: &Record) -> Result<Session> {
    Ok(Session {
        data: serde_json::to_vec(&record.data).map_err(|e| Error::Encode(e.to_string()))?,
        expires_at: DateTime::from_timestamp(record.expiry_date.unix_timestamp(), 0)
            .ok_or_else(|| Error::Encode("the expiry is out of range".into()))?,
    })
}

fn backend(error: postroom::Error) -> Error {
    Error::Backend(error.to_string())
}
