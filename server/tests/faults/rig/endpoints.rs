//! Customers' endpoints in place of the one receiver, and the official library as the judge of their signatures.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use axum::http::HeaderMap;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Rig;
use super::neighbours::NEIGHBOURS;
use super::senders::TENANTS;
use crate::harness::installed;

/// An endpoint's name is `TENANT/first`, for example. Hex digits are valid base64 too.
fn secret_of(name: &str) -> String {
    format!("whsec_{}", hex::encode(Sha256::digest(name)))
}

impl Rig {
    /// Each tenant gets one for every event. The busy ones also get one that subscribes by a pattern, and one that
    /// subscribes to a type which is never emitted.
    pub(super) async fn add_endpoints(&self) {
        let everyone =
            TENANTS.into_iter().chain(NEIGHBOURS).chain(["quiet", "hooli"]).map(|tenant| (tenant, "first", "*"));
        let more =
            TENANTS.into_iter().flat_map(|tenant| [(tenant, "second", "account.*"), (tenant, "other", "account")]);
        for (tenant, which, types) in everyone.chain(more) {
            let name = format!("{tenant}/{which}");
            let url = format!("http://{}/events/{name}", self.receiver);
            let endpoint =
                json!({ "url": url, "event_types": [types], "description": name, "secret": secret_of(&name) });
            self.admin().post(&format!("tenants/{tenant}/endpoints"), endpoint).await.is(201);
        }
    }
}

/// Python's `standardwebhooks`, which answers a line for each request.
pub struct Verifier {
    process: Child,
    verdicts: BufReader<ChildStdout>,
}

impl Verifier {
    pub fn start() -> Self {
        let script = "
import json, sys
from standardwebhooks import Webhook, WebhookVerificationError
for line in sys.stdin:
    secret, headers, body = json.loads(line)
    try:
        Webhook(secret).verify(body, headers)
        print('verified', flush=True)
    except WebhookVerificationError as error:
        print(error, flush=True)
";
        let mut python = Command::new(installed("python").join("bin/python"));
        let python = python.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = python.spawn().expect("run connectors/tests/tools/install");
        Self { verdicts: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn verifies(&mut self, endpoint: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        let headers: BTreeMap<_, _> =
            headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
        let request = json!([secret_of(endpoint), headers, str::from_utf8(body).unwrap()]);
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut verdict = String::new();
        self.verdicts.read_line(&mut verdict).unwrap();
        verdict == "verified\n"
    }
}

impl Drop for Verifier {
    /// Waiting closes its input, at which it ends.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
