//! Twilio signs the address and the fields of a form, or else an address that holds the digest of a JSON body.

use std::collections::{BTreeMap, BTreeSet};

use postroom::ingress::Content;
use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::events::UNTYPED;
use super::{Request, Scheme};
use crate::http::Problem;
use crate::name;
use crate::webhook::refusal;
use crate::webhook::signature::Keys;

const BODY_DIGEST: &str = "bodySHA256";

/// A form is parsed before it is authenticated, so this bounds the memory that a stranger can take.
const MOST_FIELDS: usize = 1000;

/// The fields that give the type, in the order in which they count, each with what precedes its value.
const TYPES: &[(&str, &str)] = &[
    ("EventType", ""),
    ("MessageStatus", "message."),
    ("SmsStatus", "message."),
    ("RecordingStatus", "recording."),
    ("CallStatus", "call."),
];

type Form = BTreeMap<String, BTreeSet<String>>;

pub(super) fn authenticate(scheme: &Scheme, request: &Request, keys: &Keys) -> Result<(), Problem> {
    let digest = request.parameter(BODY_DIGEST);
    let fields = if digest.is_some() { String::new() } else { joined(&form(request)?) };
    let verify = |url: &str| scheme.verify(request, keys, url, fields.as_bytes());
    let url = scheme.url(request);
    verify(&url).or_else(|refusal| with_other_port(&url).map_or(Err(refusal), |url| verify(&url)))?;
    match digest {
        Some(digest) if digest != hex::encode(Sha256::digest(&request.body)) => Err(refusal::bad_signature()),
        _ => Ok(()),
    }
}

/// A form is stored as a JSON object, and is known by the text that was signed. Sending its fields in another order,
/// or dividing them elsewhere, keeps the signature valid and so must keep the id.
pub(super) fn read(scheme: &Scheme, request: &Request) -> Result<Vec<Content>, Problem> {
    if request.parameter(BODY_DIGEST).is_some() {
        return scheme.events(request, &[]);
    }
    let form = form(request)?;
    let id = name::hashed(format!("{}{}", request.uri.query().unwrap_or_default(), joined(&form)));
    let event_type = TYPES.iter().find_map(|(field, prefix)| Some(format!("{prefix}{}", form.get(*field)?.first()?)));
    let event_type = event_type.filter(|it| !it.is_empty());
    let members = form.into_iter().map(|(name, values)| match values.len() {
        1 => (name, json!(values.first())),
        _ => (name, json!(values)),
    });
    let body = members.collect::<Value>().to_string().into();
    Ok(vec![Content { body, ..request.content(&id, event_type.as_deref().unwrap_or(UNTYPED), &[]) }])
}

fn form(request: &Request) -> Result<Form, Problem> {
    let mut form = Form::new();
    for (index, (name, value)) in form_urlencoded::parse(&request.body).enumerate() {
        if index == MOST_FIELDS {
            return Err(refusal::bad_signature());
        }
        form.entry(name.into_owned()).or_default().insert(value.into_owned());
    }
    Ok(form)
}

fn joined(form: &Form) -> String {
    form.iter().flat_map(|(name, values)| values.iter().flat_map(move |value| [name.as_str(), value])).collect()
}

/// Twilio signs some addresses with their port and some without, whichever way it was given them.
fn with_other_port(url: &str) -> Option<String> {
    let parsed = Url::parse(url).ok()?;
    let origin = format!("{}://{}", parsed.scheme(), parsed.host_str()?);
    let rest = url.strip_prefix(&origin)?;
    Some(match parsed.port() {
        Some(port) => origin + rest.strip_prefix(&format!(":{port}"))?,
        None => format!("{origin}:{}{rest}", parsed.port_or_known_default()?),
    })
}
