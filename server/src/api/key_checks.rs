//! Concurrent posts with one key share a look-up, as they share a commit.
//!
//! This is no cache. A request takes only the result of a look-up that began after it arrived, so a
//! revoked key fails on its very next request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use postroom::Postroom;
use postroom::access::KeyHolder;

use super::Problem;
use super::caller::Bearer;

type Checked = Result<Arc<KeyHolder>, Problem>;
type Latest = Arc<tokio::sync::Mutex<Option<(Instant, Checked)>>>;

/// Holds only keys that were valid when last seen, so strangers cannot make it grow.
#[derive(Clone, Default)]
pub struct KeyChecks(Arc<Mutex<HashMap<[u8; 32], Latest>>>);

impl KeyChecks {
    pub async fn check(&self, key: &Bearer, postroom: &Postroom) -> Checked {
        let (arrived, digest) = (Instant::now(), key.digest());
        let shared = self.keys().get(&digest).cloned().unwrap_or_default();
        let mut latest = shared.lock().await;
        if let Some((began, checked)) = &*latest
            && *began > arrived
        {
            return checked.clone();
        }

        let began = Instant::now();
        let checked = key.holder(postroom).await.map(Arc::new);
        match checked {
            Ok(_) => self.keys().insert(digest, shared.clone()),
            Err(_) => self.keys().remove(&digest),
        };
        *latest = Some((began, checked.clone()));
        checked
    }

    fn keys(&self) -> MutexGuard<'_, HashMap<[u8; 32], Latest>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
