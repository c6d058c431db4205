//! What the provider says about a person, once its signature has been checked.

use openidconnect::AdditionalClaims;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Every claim that the standard does not name.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Others(Map<String, Value>);

impl AdditionalClaims for Others {}

/// All of an ID token's claims, or of the UserInfo endpoint's.
pub struct Claims(pub Value);

impl Claims {
    /// The groups in a claim, which is named as it is or by a JSON pointer. `None` if it is absent.
    pub fn groups(&self, claim: &str) -> Option<Vec<&str>> {
        let value = if claim.starts_with('/') { self.0.pointer(claim) } else { self.0.get(claim) }?;
        // Many providers let people type any address.
        if claim.trim_start_matches('/') == "email" && self.0["email_verified"] != true {
            return Some(Vec::new());
        }
        Some(match value {
            Value::Array(groups) => groups.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        })
    }

    /// What to call the person.
    pub fn label(&self) -> Option<&str> {
        let email = self.0["email"].as_str().filter(|_| self.0["email_verified"] != false);
        [email, self.0["preferred_username"].as_str()].into_iter().flatten().find(|label| !label.is_empty())
    }
}
