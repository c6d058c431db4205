use postroom::ingress::SecretForm;
pub(super) use postroom::ingress::{BASE64, trimmed};
use ring::hmac;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{HmacAlgorithm, refusal};
use crate::Error;
use crate::http::Problem;

/// The secrets of one source or destination. Every comparison takes constant time.
pub(super) struct Keys {
    form: SecretForm,
    keys: Vec<SecretSlice<u8>>,
}

impl Keys {
    /// Keys in the form of Standard Webhooks: base64, after an optional `whsec_`.
    pub fn encoded(secrets: &[SecretString]) -> Result<Self, Error> {
        Self::configured(SecretForm::Base64, secrets)
    }

    /// Keys from a configuration, where each must be usable.
    pub fn configured(form: SecretForm, secrets: &[SecretString]) -> Result<Self, Error> {
        if secrets.is_empty() {
            return Err(Error::setting("secrets", "must hold at least one"));
        }
        for (index, secret) in secrets.iter().enumerate() {
            let decoded = form.decode(secret.expose_secret());
            decoded.map_err(|problem| Error::setting(format!("secrets[{index}]"), problem))?;
        }
        Ok(Self::new(form, secrets))
    }

    /// The keys in those secrets that have this form. A text with white space around it counts with and without it,
    /// since the sender may have been given either.
    pub fn new(form: SecretForm, secrets: &[SecretString]) -> Self {
        let secrets = || secrets.iter().map(ExposeSecret::expose_secret);
        let decoded = secrets().filter_map(|secret| form.decode(secret).ok());
        let padded = secrets().filter(|secret| form == SecretForm::Text && trimmed(secret) != *secret);
        Self { form, keys: decoded.chain(padded.map(Vec::from)).map(Into::into).collect() }
    }

    /// The HMAC-SHA256 of the joined parts under each key.
    pub fn sign(&self, parts: &[&[u8]]) -> impl Iterator<Item = hmac::Tag> {
        self.keys.iter().map(|key| tag(HmacAlgorithm::Sha256, key.expose_secret(), parts))
    }

    /// Checks that one of the offered signatures was made by one of the keys. The body is hashed once a key, however
    /// many signatures a request offers. A public key cannot do that, and so checks only the first.
    pub fn verify(&self, algorithm: HmacAlgorithm, parts: &[&[u8]], offered: &[Vec<u8>]) -> Result<(), Problem> {
        self.any(|key| match self.form {
            SecretForm::PublicKey => offered.first().is_some_and(|signature| {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key).verify(&parts.concat(), signature).is_ok()
            }),
            _ => {
                let expected = tag(algorithm, key, parts);
                offered.iter().any(|signature| signature.ct_eq(expected.as_ref()).into())
            }
        })
    }

    /// Checks a bearer token. Comparing digests hides the length of the secret too.
    pub fn verify_token(&self, token: &str) -> Result<(), Problem> {
        let offered = Sha256::digest(token);
        self.any(|key| Sha256::digest(key).ct_eq(&offered).into())
    }

    fn any(&self, fits: impl Fn(&[u8]) -> bool) -> Result<(), Problem> {
        self.keys.iter().any(|key| fits(key.expose_secret())).then_some(()).ok_or_else(refusal::bad_signature)
    }
}

fn tag(algorithm: HmacAlgorithm, key: &[u8], parts: &[&[u8]]) -> hmac::Tag {
    let algorithm = match algorithm {
        HmacAlgorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        HmacAlgorithm::Sha256 => hmac::HMAC_SHA256,
        HmacAlgorithm::Sha512 => hmac::HMAC_SHA512,
    };
    let mut context = hmac::Context::with_key(&hmac::Key::new(algorithm, key));
    parts.iter().for_each(|part| context.update(part));
    context.sign()
}
