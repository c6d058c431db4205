use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::secret_key::random;
use crate::words::words;

/// Writes padding, and reads text with or without it.
#[doc(hidden)]
pub const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// What precedes the point in the DER form of every P-256 public key (RFC 5480).
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const P256_POINT_BYTES: usize = 65;

words! {
    /// How a webhook's secret is written.
    #[non_exhaustive]
    SecretForm as "secret_form" {
        /// The key is the secret's own bytes.
        Text = "text",
        /// The key is in base64, after an optional `whsec_`, as in Standard Webhooks.
        Base64 = "base64",
        /// The key is in hex digits.
        Hex = "hex",
        /// The sender's P-256 public key, in base64 or PEM.
        PublicKey = "public_key",
    }
}

impl SecretForm {
    /// The key in a secret, or what is wrong with the secret.
    #[doc(hidden)]
    pub fn decode(self, secret: &str) -> Result<Vec<u8>, &'static str> {
        let secret = trimmed(secret);
        let key = match self {
            Self::Text => secret.into(),
            Self::Base64 => BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).map_err(
                |_| "must be `whsec_` and then base64; make one with: echo whsec_$(openssl rand -base64 32)",
            )?,
            Self::Hex => hex::decode(secret).map_err(|_| "must be hex digits; make one with: openssl rand -hex 32")?,
            Self::PublicKey => public_key(secret).ok_or("must be the sender's P-256 verification key, in base64")?,
        };
        if key.is_empty() { Err("is empty") } else { Ok(key) }
    }

    /// A new secret of 256 random bits. Only the sender can make a public key.
    pub(crate) fn generate(self) -> Option<String> {
        let key: [u8; 32] = random();
        match self {
            Self::Text | Self::Hex => Some(hex::encode(key)),
            Self::Base64 => Some(format!("whsec_{}", BASE64.encode(key))),
            Self::PublicKey => None,
        }
    }
}

fn public_key(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_start_matches("-----BEGIN PUBLIC KEY-----").trim_end_matches("-----END PUBLIC KEY-----");
    let der = BASE64.decode(text.split_whitespace().collect::<String>()).ok()?;
    der.strip_prefix(P256_PREFIX).filter(|point| point.len() == P256_POINT_BYTES).map(<[u8]>::to_vec)
}

/// A secret without the line end, spaces or byte-order mark that a file or a paste adds.
#[doc(hidden)]
pub fn trimmed(secret: &str) -> &str {
    secret.trim_start_matches('\u{feff}').trim()
}
