use crate::{Error, Result};

const MAX_BYTES: usize = 254;

/// The spelling under which an account is stored and looked up.
///
/// Only visible ASCII passes, so that no name in the audit can be dressed up as another.
pub(super) fn normalize(email: &str) -> Result<String> {
    let email = email.trim();
    let has_both_parts = email.split_once('@').is_some_and(|(name, domain)| !name.is_empty() && !domain.is_empty());
    if !has_both_parts || email.len() > MAX_BYTES || !email.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid(
            "email",
            format!("must be an address such as name@example.com, in at most {MAX_BYTES} ASCII characters"),
        ));
    }
    Ok(email.to_ascii_lowercase())
}
