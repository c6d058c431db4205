use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

/// About 238 random bits: too many to guess, so a fast hash is enough to store one.
pub(super) fn generate() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 40)
}

pub(super) fn digest(token: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}
