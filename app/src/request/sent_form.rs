use serde::{Deserialize, Serialize};

/// What a form sent, less its passwords and secrets, so that it can be filled in again after a refusal.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentForm {
    to: String,
    fields: Vec<(String, String)>,
    /// The field that it was refused for.
    pub at_fault: Option<String>,
}

impl SentForm {
    pub fn read(to: &str, body: &[u8]) -> Option<Self> {
        let mut fields: Vec<(String, String)> = serde_urlencoded::from_bytes(body).ok()?;
        // Every field that holds a password or a secret has that word in its name.
        fields.retain(|(name, _)| !name.contains("password") && !name.contains("secret"));
        Some(Self { to: to.to_owned(), fields, at_fault: None })
    }

    /// Whether it is the form with this action and these hidden fields. A message's version does not
    /// count, since a newer one may be the very reason for the refusal.
    pub fn is(&self, to: &str, hidden: &[(&str, String)]) -> bool {
        self.to == to && hidden.iter().all(|(name, value)| *name == "version" || self.value(name) == Some(value))
    }

    pub fn value(&self, name: &str) -> Option<&String> {
        self.fields.iter().find(|(other, _)| other == name).map(|(_, value)| value)
    }
}
