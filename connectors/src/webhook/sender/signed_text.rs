//! The template of the text that a sender signs.

use crate::Error;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Part {
    Literal(String),
    Body,
    Timestamp,
    Id,
    Type,
    Method,
    Url,
}

/// Literals, some of them empty, alternate with placeholders. It starts and ends with a literal.
pub(super) struct SignedText(Vec<Part>);

impl SignedText {
    pub fn parse(template: &str) -> Result<Self, Error> {
        let mut pieces = template.split('{');
        let mut parts = vec![Part::Literal(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            let (name, literal) = piece.split_once('}').unwrap_or_default();
            let placeholder = match name {
                "body" => Part::Body,
                "timestamp" => Part::Timestamp,
                "id" => Part::Id,
                "type" => Part::Type,
                "method" => Part::Method,
                "url" => Part::Url,
                _ => {
                    let problem = "may have only {body}, {timestamp}, {id}, {type}, {method} and {url} in braces";
                    return Err(Error::setting("hmac.signed", problem));
                }
            };
            parts.extend([placeholder, Part::Literal(literal.to_owned())]);
        }
        Ok(Self(parts))
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn has(&self, part: &Part) -> bool {
        self.0.contains(part)
    }

    /// The literals between the id and other free text. If the id held one, the same signed text could be read with
    /// another id.
    pub fn id_separators(&self) -> impl Iterator<Item = &str> {
        self.0.windows(3).filter_map(|window| match window {
            [Part::Id, Part::Literal(text), Part::Body | Part::Type | Part::Url]
            | [Part::Body | Part::Type | Part::Url, Part::Literal(text), Part::Id] => Some(text.as_str()),
            _ => None,
        })
    }
}
