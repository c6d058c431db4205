use postroom::{Destination, Event, Failure};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use secrecy::SecretString;
use serde_json::Value;

use super::notice::Notice;
use crate::webhook::Receiver;
use crate::{Error, Tls};

type Format = Box<dyn Fn(&Notice) -> Value + Send + Sync>;

/// Posts each alert to a service, as JSON in that service's format.
pub(super) struct Service {
    receiver: Receiver,
    format: Format,
}

impl Service {
    pub fn new(url: &SecretString, tls: &Tls, format: Format) -> Result<Self, Error> {
        Ok(Self { receiver: Receiver::new(url, tls)?, format })
    }
}

impl Destination for Service {
    async fn publish(&self, event: &Event) -> Result<(), Failure> {
        let body = (self.format)(&Notice::of(event)?).to_string();
        let request = self.receiver.post().header(CONTENT_TYPE, "application/json").body(body);
        // Both services ask that a request which they call invalid is not sent again.
        Receiver::send(request, event, &[StatusCode::BAD_REQUEST, StatusCode::GONE], &HeaderMap::new()).await
    }
}
