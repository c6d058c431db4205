use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use chrono::{DateTime, Utc};
use postroom::{Destination, Event, Failure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::BodyFormat;
use super::signature::{BASE64, Keys, trimmed};
use crate::error::with_causes;
use crate::{Error, Tls, tls};

/// The receiver cannot put an event off for longer than this at a time.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Reading an answer to its end lets the connection be used again. A long or slow one is not worth
/// it, and must not turn a success into a time-out.
const DRAIN_BYTES: usize = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_millis(500);

/// Headers that frame a request, sign it or describe its event. So do those that start with `postroom-`.
const RESERVED_HEADERS: &[&str] = &[
    "connection",
    "content-encoding",
    "content-length",
    "replay-of",
    "traceparent",
    "tracestate",
    "transfer-encoding",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// An HTTP endpoint that receives events signed by the Standard Webhooks specification.
#[derive(Clone, Debug, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WebhookDestination {
    /// Secret, since many receivers put a token in theirs.
    #[builder(into)]
    pub url: SecretString,

    /// Each is `whsec_` and then base64. A request is signed with all of them.
    #[builder(into)]
    pub secrets: Vec<SecretString>,

    #[serde(default)]
    #[builder(default)]
    pub body: BodyFormat,

    /// Sent with every request, such as the receiver's API key. The values are secrets.
    #[serde(default)]
    #[builder(default, into)]
    pub headers: BTreeMap<String, SecretString>,

    #[serde(default)]
    #[builder(default)]
    pub tls: Tls,
}

impl WebhookDestination {
    pub fn publisher(&self) -> Result<WebhookPublisher, Error> {
        let url = Url::parse(self.url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::setting("url", "must be an http or https URL"))?;
        Ok(WebhookPublisher {
            keys: Keys::encoded(&self.secrets)?,
            format: self.body,
            headers: self.fixed_headers()?,
            client: client(&url, &self.tls)?,
            url,
        })
    }

    fn fixed_headers(&self) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            // The name is not quoted here: it may be a whole line, with its secret.
            let name = HeaderName::try_from(name)
                .map_err(|_| Error::setting("headers", "has a name that HTTP does not allow"))?;
            let refuse = |problem| Err(Error::setting(format!("headers.{name}"), problem));
            if RESERVED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("postroom-") {
                return refuse("is set by Postroom");
            }
            let Ok(mut value) = HeaderValue::try_from(trimmed(value.expose_secret())) else {
                return refuse("must be one line of text");
            };
            value.set_sensitive(true);
            if headers.insert(&name, value).is_some() {
                return refuse("is given twice");
            }
        }
        Ok(headers)
    }
}

fn client(url: &Url, files: &Tls) -> Result<Client, Error> {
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

/// Posts events to a [`WebhookDestination`]. The relay's deadline is its time-out.
pub struct WebhookPublisher {
    url: Url,
    keys: Keys,
    format: BodyFormat,
    headers: HeaderMap,
    client: Client,
}

impl Destination for WebhookPublisher {
    async fn publish(&self, event: &Event) -> Result<(), Failure> {
        let body = self.format.body(event);
        let id = event.id.to_string();
        let timestamp = Utc::now().timestamp().to_string();
        let signatures: Vec<_> = self
            .keys
            .sign(&[id.as_bytes(), b".", timestamp.as_bytes(), b".", &body])
            .map(|signature| format!("v1,{}", BASE64.encode(signature)))
            .collect();

        let request = (self.client.post(self.url.clone()))
            .headers(self.format.headers(event))
            .headers(self.headers.clone())
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .body(body);
        let response = request
            .send()
            .await
            .map_err(|error| Failure::retry(with_causes(&error.without_url())).cause("the endpoint did not answer"))?;
        let verdict = judge(&response);
        let _ = tokio::time::timeout(DRAIN_TIME, drain(response)).await;
        verdict
    }
}

/// The answer's body stays out of the error: it may quote the payload.
fn judge(response: &Response) -> Result<(), Failure> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let text = format!("the endpoint answered {status}");
    let failure = match (status, retry_after(response)) {
        (StatusCode::GONE, _) => Failure::permanent(text),
        (_, Some(wait)) => Failure::retry(text).at_least(wait),
        (_, None) => Failure::retry(text),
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
