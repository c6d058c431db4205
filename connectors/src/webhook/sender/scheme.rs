//! Checking a request as its sender signs it, and handing it to the reader for its kind.

use axum::http::header::CONTENT_TYPE;
use postroom::ingress::{Content, SecretForm};
use reqwest::Url;

use super::presets::preset;
use super::signed_text::{Part, SignedText};
use super::{Hmac, Request, Sender, cloudevents, github, shopify, slack, twilio};
use crate::Error;
use crate::http::Problem;
use crate::webhook::signature::Keys;
use crate::webhook::{WebhookSource, json, refusal};

/// HubSpot signs the address with these characters decoded, and no others.
const DECODED_BY_HUBSPOT: &str = ":/?@!$'()*,;";

/// One source's sender, with its checked settings.
pub(in crate::webhook) struct Scheme {
    pub sender: Sender,
    /// Without a last slash.
    pub public_url: Option<String>,
    pub(super) hmac: Hmac,
    signed: SignedText,
}

/// What an authentic request means.
pub(in crate::webhook) enum Received {
    Messages(Vec<Content>),
    /// A handshake, to be answered with this text.
    Challenge(String),
}

impl Scheme {
    pub fn new(source: &WebhookSource) -> Result<Self, Error> {
        let hmac = match (preset(source.kind), &source.hmac) {
            (Some(preset), None) => preset,
            (None, Some(own)) => own.clone(),
            (Some(_), Some(_)) => return Err(Error::setting("hmac", "goes only with kind = \"hmac\"")),
            (None, None) => return Err(Error::setting("hmac", "is required: add a [source.hmac] table")),
        };
        let signed = SignedText::parse(hmac.signed.as_deref().unwrap_or("{body}"))?;
        if source.kind == Sender::Hmac {
            hmac.check(&signed)?;
        }
        let public_url = source.public_url.as_deref().map(checked_url).transpose()?;
        if public_url.is_none() && (source.per_tenant || signed.has(&Part::Url)) {
            let why = if source.per_tenant { "to give each tenant its address" } else { "since the address is signed" };
            let problem = format!("is required {why}; set it here or in [http], such as \"https://example.com\"");
            return Err(Error::setting("public_url", problem));
        }
        Ok(Self { sender: source.kind, public_url, hmac, signed })
    }

    pub fn secret_form(&self) -> SecretForm {
        self.hmac.secret_form.unwrap_or(SecretForm::Text)
    }

    /// Checks the signature or the token.
    pub fn authenticate(&self, request: &Request, keys: &Keys) -> Result<(), Problem> {
        match self.sender {
            Sender::CloudEvents => cloudevents::authenticate(request, keys),
            Sender::GitLab => keys.verify_token(self.credential(request, &self.hmac.signature_header)?),
            Sender::Twilio => twilio::authenticate(self, request, keys),
            _ => self.verify(request, keys, &self.url(request), &request.body),
        }
    }

    /// Reads a request that has been authenticated.
    pub fn read(&self, request: &mut Request) -> Result<Received, Problem> {
        if self.hmac.is_known_by_content() && self.sends_only_json() {
            // The charset is not signed, and must not make other content of the same bytes.
            request.headers.remove(CONTENT_TYPE);
        }
        let is_declared_json = request.header("content-type").is_none_or(postroom::Payload::is_json);
        if self.sends_only_json() || (is_declared_json && !self.hmac.is_known_by_content()) {
            request.recode_json();
        }
        if let Some(pointer) = &self.hmac.timestamp_from {
            self.hmac.timestamp_format.check(&json::field(&request.body, pointer).unwrap_or_default(), request.now)?;
        }
        let messages = match self.sender {
            Sender::Slack => return slack::read(request),
            Sender::CloudEvents => cloudevents::read(request),
            Sender::GitHub => github::read(self, request),
            Sender::Shopify => shopify::read(self, request),
            Sender::Twilio => twilio::read(self, request),
            _ => self.events(request, &[]),
        };
        messages.map(Received::Messages)
    }

    pub(super) fn sends_only_json(&self) -> bool {
        match self.sender {
            Sender::Standard | Sender::Shopify | Sender::CloudEvents => false,
            Sender::Hmac => self.hmac.reads_json(),
            _ => true,
        }
    }

    /// A header, also under the other name that its sender may give it.
    pub(super) fn header<'a>(&self, request: &'a Request, name: &str) -> Option<&'a str> {
        request.header(name).or_else(|| match self.sender {
            Sender::Standard => request.header(&name.replace("webhook-", "svix-")),
            Sender::Shopify => request.header(name.trim_start_matches("x-")),
            _ => None,
        })
    }

    /// A header without which the request cannot be authenticated.
    fn credential<'a>(&self, request: &'a Request, name: &str) -> Result<&'a str, Problem> {
        self.header(request, name).ok_or_else(|| refusal::unsigned(name))
    }

    /// The address that the sender called. The `Host` header is a stranger's to choose, so it has no part in it.
    pub(super) fn url(&self, request: &Request) -> String {
        let Some(public_url) = self.public_url.as_ref().filter(|_| self.signed.has(&Part::Url)) else {
            return String::new();
        };
        let url = format!("{public_url}{}", request.uri.path_and_query().map_or("", |it| it.as_str()));
        let decoded = if self.sender == Sender::HubSpot { DECODED_BY_HUBSPOT } else { "" };
        decoded
            .chars()
            .fold(url, |url, letter| url.replace(&format!("%{:02X}", u32::from(letter)), &letter.to_string()))
    }

    pub(super) fn verify(&self, request: &Request, keys: &Keys, url: &str, body: &[u8]) -> Result<(), Problem> {
        let hmac = &self.hmac;
        let header = self.credential(request, &hmac.signature_header)?;
        let items: Vec<_> = match &hmac.separator {
            Some(separator) => header.split(separator.as_str()).map(str::trim).collect(),
            None => vec![header],
        };
        let if_signed = |part, name: &Option<String>| {
            let name = name.as_ref().filter(|_| self.signed.has(&part));
            name.map(|name| self.credential(request, name)).transpose()
        };
        let (id, event_type) = (if_signed(Part::Id, &hmac.id_header)?, if_signed(Part::Type, &hmac.type_header)?);
        let timestamp = match &hmac.timestamp_prefix {
            Some(prefix) => {
                let found = items.iter().find_map(|item| item.strip_prefix(prefix.as_str()));
                Some(found.ok_or_else(|| refusal::unsigned(&hmac.signature_header))?)
            }
            None => if_signed(Part::Timestamp, &hmac.timestamp_header)?,
        };

        let text = self.signed.parts().iter().map(|part| match part {
            Part::Literal(text) => text.as_bytes(),
            Part::Body => body,
            Part::Timestamp => timestamp.unwrap_or_default().as_bytes(),
            Part::Id => id.unwrap_or_default().as_bytes(),
            Part::Type => event_type.unwrap_or_default().as_bytes(),
            Part::Method => b"POST".as_slice(),
            Part::Url => url.as_bytes(),
        });
        let signatures = items.iter().filter_map(|item| item.strip_prefix(hmac.signature_prefix.as_str()));
        let signatures: Vec<_> = signatures.filter_map(|signature| hmac.encoding.decode(signature)).collect();
        keys.verify(hmac.algorithm, &text.collect::<Vec<_>>(), &signatures)?;

        if let Some(separator) =
            self.signed.id_separators().find(|separator| id.is_some_and(|id| id.contains(separator)))
        {
            return Err(Problem::malformed(format!(
                "the id must not contain `{separator}`, which ends it in the signed text"
            )));
        }
        // SendGrid does not promise a new time for a retry. Its ids are signed, so an old request is only a duplicate.
        let timestamp = timestamp.filter(|_| self.sender != Sender::SendGrid);
        timestamp.map_or(Ok(()), |timestamp| hmac.timestamp_format.check(timestamp, request.now))
    }
}

fn checked_url(text: &str) -> Result<String, Error> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && is_plain(&url) && !url.path().contains("/hooks/") => {
            Ok(url.as_str().trim_end_matches('/').to_owned())
        }
        _ => Err(Error::setting("public_url", "must be what precedes /hooks, such as \"https://example.com\"")),
    }
}
