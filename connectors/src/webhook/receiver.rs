//! The other side of an outgoing request, and what its answer means.

use std::time::Duration;

use chrono::{DateTime, Utc};
use postroom::Failure;
use reqwest::{Certificate, Client, Identity, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::error::with_causes;
use crate::{Error, Tls, tls};

/// The receiver cannot put an event off for longer than this at a time.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Reading an answer to its end lets the connection be used again. A long or slow one is not worth
/// it, and must not turn a success into a time-out.
const DRAIN_BYTES: usize = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Receiver {
    url: Url,
    client: Client,
}

impl Receiver {
    pub fn new(url: &SecretString, tls: &Tls) -> Result<Self, Error> {
        let url = Url::parse(url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::setting("url", "must be an http or https URL"))?;
        Ok(Self { client: client(&url, tls)?, url })
    }

    pub fn post(&self) -> RequestBuilder {
        self.client.post(self.url.clone())
    }

    /// Every answer but a success is retried, unless its status is one of the `permanent`.
    pub async fn send(request: RequestBuilder, permanent: &[StatusCode]) -> Result<(), Failure> {
        let response = request
            .send()
            .await
            .map_err(|error| Failure::retry(with_causes(&error.without_url())).cause("the endpoint did not answer"))?;
        let verdict = judge(&response, permanent);
        let _ = tokio::time::timeout(DRAIN_TIME, drain(response)).await;
        verdict
    }
}

/// A client for `url` that follows no redirect.
pub fn client(url: &Url, files: &Tls) -> Result<Client, Error> {
    tls::ensure_provider();
    let unusable = |error| Error::setting("tls", format!("is unusable: {}", with_causes(&error)));
    let mut client = Client::builder()
        .user_agent(concat!("Postroom/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    if url.scheme() == "http" {
        files.refuse_files("https")?;
        // Otherwise the client would load the system's roots, and fail where there are none.
        client = client.tls_certs_only([]);
    }
    if let Some(pem) = files.authorities()? {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).map_err(unusable)?;
        client = client.tls_certs_merge(roots);
    }
    if let Some(tls::Identity { certificates, key }) = files.identity()? {
        let pem = format!("{certificates}\n{key}");
        client = client.identity(Identity::from_pem(pem.as_bytes()).map_err(unusable)?);
    }
    client.build().map_err(|error| match files.ca_file {
        Some(_) => unusable(error),
        None => {
            let advice = "install the system's CA certificates, or set `tls.ca_file`";
            Error::setting("tls", format!("is unusable: {}; {advice}", with_causes(&error)))
        }
    })
}

/// The answer's body stays out of the error: it may quote the payload.
fn judge(response: &Response, permanent: &[StatusCode]) -> Result<(), Failure> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let text = format!("the endpoint answered {status}");
    let failure = match retry_after(response) {
        _ if permanent.contains(&status) => Failure::permanent(text),
        Some(wait) => Failure::retry(text).at_least(wait),
        None => Failure::retry(text),
    };
    Err(failure.cause(format!("HTTP {}", status.as_u16())))
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get("retry-after")?.to_str().ok()?;
    let wait = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let then = DateTime::parse_from_rfc2822(value).ok()?.to_utc();
            (then - Utc::now()).to_std().ok()?
        }
    };
    // "Now" would spend every attempt at once.
    (!wait.is_zero()).then(|| wait.min(LONGEST_RETRY_AFTER))
}

async fn drain(mut response: Response) {
    let mut read = 0;
    while read < DRAIN_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        read += chunk.len();
    }
}
