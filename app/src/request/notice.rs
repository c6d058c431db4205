use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{Browser, Problem};

const COOKIE: &str = "notice";
const LIFETIME: Duration = Duration::from_secs(60);

/// Keeps the cookie under the 4 kB that browsers accept, whatever the characters.
const MAX_CHARS: usize = 450;

/// What an action has to say, shown once on the page that it leads to.
///
/// It travels in a cookie and not in the session, so that it also arrives when the database is
/// down, and so that a new API key is never stored unhashed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Done(String),
    Failed(String),
    Key { name: String, secret: String },
}

impl Notice {
    pub fn failed(problem: &Problem) -> Self {
        Self::Failed(problem.to_string().chars().take(MAX_CHARS).collect())
    }

    pub fn leave(&self, browser: &Browser) {
        if let Ok(json) = serde_json::to_vec(self) {
            browser.remember(COOKIE, BASE64_URL_SAFE_NO_PAD.encode(json), LIFETIME);
        }
    }

    pub fn take(browser: &Browser) -> Option<Self> {
        // Another tab's poll must not swallow it.
        let cookie = browser.recall(COOKIE).filter(|_| !browser.polling)?;
        browser.forget(COOKIE);
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?).ok()
    }
}
