//! Concurrent posts with one key share a look-up, as they share a commit.
//!
//! This is no cache. A request takes only the result of a look-up that began after it arrived, so a
//! revoked key fails on its very next request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::http::StatusCode;
use postroom::Postroom;
use postroom::access::KeyHolder;

use super::Problem;
use super::caller::Bearer;

type Checked = Result<Arc<KeyHolder>, Problem>;
type Latest = Arc<tokio::sync::Mutex<Option<(Instant, Checked)>>>;

#[derive(Clone, Default)]
pub struct KeyChecks {
    /// Only keys that were valid when last seen, so strangers cannot make it grow.
    known: Arc<Mutex<HashMap<[u8; 32], Latest>>>,
    /// Other keys take turns, so that a flood of made-up ones holds one ingress connection.
    strangers: Arc<tokio::sync::Mutex<()>>,
}

impl KeyChecks {
    pub async fn check(&self, key: &Bearer, postroom: &Postroom) -> Checked {
        let (arrived, digest) = (Instant::now(), key.digest());
        let is_known = self.keys().contains_key(&digest);
        let turn = if is_known { None } else { Some(self.strangers.lock().await) };
        // An earlier turn may have made it known.
        let shared = self.keys().get(&digest).cloned();
        let _turn = turn.filter(|_| shared.is_none());
        let shared = shared.unwrap_or_default();

        let mut latest = shared.lock().await;
        if let Some((began, checked)) = &*latest
            && *began > arrived
        {
            return checked.clone();
        }

        let began = Instant::now();
        let checked = key.holder(postroom).await.map(Arc::new);
        match &checked {
            Ok(_) => self.keys().insert(digest, shared.clone()),
            Err(problem) if problem.has_status(StatusCode::UNAUTHORIZED) => self.keys().remove(&digest),
            // An outage says nothing about the key.
            Err(_) => None,
        };
        *latest = Some((began, checked.clone()));
        checked
    }

    fn keys(&self) -> MutexGuard<'_, HashMap<[u8; 32], Latest>> {
        self.known.lock().expect("nothing panics under this lock")
    }
}
