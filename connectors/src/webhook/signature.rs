use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::refusal;
use crate::Error;
use crate::http::Problem;

/// How far a signed timestamp may be from now, either way, in seconds.
const TOLERANCE: u64 = 300;

/// Writes padding, and reads text with or without it.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// The secrets of one source or destination. Every comparison takes constant time.
pub(super) struct Keys(Vec<SecretSlice<u8>>);

impl Keys {
    /// Keys that are the secrets' own bytes. A secret with white space around it counts with and without it,
    /// since the sender may have been given either.
    pub fn verbatim(secrets: &[SecretString]) -> Result<Self, Error> {
        let mut keys = Self::new(secrets, |secret| Some(secret.into()))?;
        let padded = secrets.iter().map(ExposeSecret::expose_secret).filter(|secret| trimmed(secret) != *secret);
        keys.0.extend(padded.map(|secret| secret.as_bytes().to_vec().into()));
        Ok(keys)
    }

    /// Keys in the form of Standard Webhooks: base64, after an optional `whsec_`.
    pub fn encoded(secrets: &[SecretString]) -> Result<Self, Error> {
        Self::new(secrets, |secret| {
            let encoded = secret.strip_prefix("whsec_").unwrap_or(secret);
            BASE64.decode(encoded).ok()
        })
    }

    fn new(secrets: &[SecretString], decode: fn(&str) -> Option<Vec<u8>>) -> Result<Self, Error> {
        if secrets.is_empty() {
            return Err(Error::setting("secrets", "must hold at least one"));
        }
        let keys = secrets.iter().enumerate().map(|(index, secret)| {
            let problem = match decode(trimmed(secret.expose_secret())) {
                Some(key) if !key.is_empty() => return Ok(key.into()),
                Some(_) => "is empty",
                None => {
                    "must be `whsec_` and then base64; \
                     make one with: echo whsec_$(openssl rand -base64 32)"
                }
            };
            Err(Error::setting(format!("secrets[{index}]"), problem))
        });
        keys.collect::<Result<_, _>>().map(Self)
    }

    /// The HMAC-SHA256 of the joined parts under each key.
    pub fn sign(&self, parts: &[&[u8]]) -> impl Iterator<Item = [u8; 32]> {
        self.0.iter().map(|key| {
            let mut mac = Hmac::<Sha256>::new_from_slice(key.expose_secret()).expect("HMAC takes a key of any length");
            parts.iter().for_each(|part| mac.update(part));
            mac.finalize().into_bytes().into()
        })
    }

    /// Checks that one of the offered signatures was made by one of the keys. The body is hashed
    /// once a key, however many signatures a request offers.
    pub fn verify(&self, parts: &[&[u8]], offered: impl IntoIterator<Item = Vec<u8>>) -> Result<(), Problem> {
        let offered: Vec<_> = offered.into_iter().collect();
        self.sign(parts)
            .any(|expected| offered.iter().any(|it| it.ct_eq(&expected).into()))
            .then_some(())
            .ok_or_else(refusal::bad_signature)
    }

    /// Checks a bearer token. Comparing digests hides the length of the secret too.
    pub fn verify_token(&self, token: &str) -> Result<(), Problem> {
        let offered = Sha256::digest(token);
        self.0
            .iter()
            .any(|key| Sha256::digest(key.expose_secret()).ct_eq(&offered).into())
            .then_some(())
            .ok_or_else(refusal::bad_signature)
    }
}

/// A secret without the line end, spaces or byte-order mark that a file or a paste adds.
pub(super) fn trimmed(secret: &str) -> &str {
    secret.trim_start_matches('\u{feff}').trim()
}

/// Call this after the signature is verified, so that the count of stale deliveries means a wrong
/// clock or a replay, and not a stranger.
pub(super) fn check_timestamp(seconds: &str, now: i64) -> Result<(), Problem> {
    match seconds.parse::<i64>() {
        Ok(seconds) if seconds.abs_diff(now) <= TOLERANCE => Ok(()),
        _ => Err(refusal::stale_timestamp()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_is_good_for_five_minutes_either_way() {
        let fresh = |seconds: &str| check_timestamp(seconds, 1000).is_ok();

        assert!(fresh("700") && fresh("1300"));
        assert!(!fresh("699") && !fresh("1301"));
        assert!(!fresh(&i64::MIN.to_string()) && !fresh("") && !fresh("1e3"));
    }
}
