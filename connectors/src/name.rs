use sha2::{Digest, Sha256};

/// The most bytes that the engine takes in a message id.
const LONGEST: usize = 256;

/// Makes an identifier fit the engine. A hash keeps equal ones equal and different ones apart,
/// which is all that deduplication and ordering need.
pub(crate) fn fit(identifier: String) -> String {
    if identifier.len() <= LONGEST && !identifier.contains('\0') { identifier } else { hashed(identifier) }
}

pub(crate) fn hashed(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlong_identifiers_with_one_prefix_stay_apart() {
        let prefix = "x".repeat(LONGEST);
        let (first, second) = (fit(format!("{prefix}1")), fit(format!("{prefix}2")));

        assert_ne!(first, second);
        assert!(first.len() <= LONGEST);
        assert_eq!(fit(prefix.clone()), prefix);
    }
}
