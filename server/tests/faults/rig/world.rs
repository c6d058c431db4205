//! What the senders, the receiver and the operator share: the replicas' addresses and the ledger.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Client, Method};
use tokio::sync::watch;
use tokio::time::sleep;

use super::REPLICAS;
use super::ledger::Ledger;
use super::neighbours::{NEIGHBOURS, Sign};
use crate::harness::http_client;

pub struct World {
    pub urls: Mutex<[String; REPLICAS]>,
    pub sender_key: String,
    pub admin_key: String,
    /// Senders wait while it is set, so that faults meet handlers and relays that are still at work.
    pub backlog_is_long: AtomicBool,
    /// While it is set, the receiver does not answer for the tenants that hang.
    pub receiver_hangs: watch::Sender<bool>,
    /// While it is set, no fault excuses a request of a quiet tenant that has to be repeated.
    pub is_strict: AtomicBool,
    /// While it is set, a replica may be of a release that does not fit the schema, and fail for that reason.
    pub is_upgrading: AtomicBool,
    ledger: Mutex<Ledger>,
    http: Client,
}

impl World {
    pub fn new(sender_key: String, admin_key: String) -> Self {
        let http = http_client().build().unwrap();
        Self {
            urls: Mutex::default(),
            sender_key,
            admin_key,
            backlog_is_long: false.into(),
            receiver_hangs: watch::Sender::new(false),
            is_strict: false.into(),
            is_upgrading: false.into(),
            ledger: Mutex::default(),
            http,
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// Repeats a request, at one replica after another, until its answer is not "try again".
    pub async fn insist(&self, replica: &mut usize, key: &str, path: &str, body: Option<String>) -> (u16, Bytes) {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let body = Bytes::from(body.unwrap_or_default());
        let neighbour = NEIGHBOURS.into_iter().find(|tenant| path.starts_with(&format!("tenants/{tenant}/")));
        // Comparing a large body takes seconds on a busy machine.
        let patience = Duration::from_secs(if neighbour == Some("bulky") { 30 } else { 3 });
        loop {
            let was_strict = self.is_strict.load(Ordering::SeqCst);
            let url = format!("{}/api/v1/{path}", self.urls.lock().unwrap()[*replica % REPLICAS]);
            let answer = async {
                let request = self.http.request(method.clone(), url).timeout(patience).bearer_auth(key);
                let response = request.body(body.clone()).send().await?;
                let may_retry = response.headers().contains_key("retry-after");
                reqwest::Result::Ok((response.status().as_u16(), may_retry, response.bytes().await?))
            };
            let setback = match answer.await {
                Ok((status @ (200..300 | 409), _, body)) => return (status, body),
                Ok((status @ 429, true, _)) if neighbour == Some("capped") => status.to_string(),
                Ok((status @ 503, true, _)) => status.to_string(),
                Ok((status @ 500, _, _)) if self.is_upgrading.load(Ordering::SeqCst) => status.to_string(),
                Err(error) => format!("{error:?}"),
                Ok((status, _, body)) => {
                    self.ledger().surprises.push(format!("{status} for {path}: {body:?}"));
                    return (status, body);
                }
            };
            if let Some(tenant) = neighbour {
                self.ledger().signs.insert(Sign::Refused(tenant));
            } else if was_strict && self.is_strict.load(Ordering::SeqCst) {
                self.ledger().disturbances.push(format!("{setback} for {path}"));
            }
            *replica += 1;
            sleep(Duration::from_millis(100)).await;
        }
    }
}
