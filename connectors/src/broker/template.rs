use std::str::FromStr;

use postroom::Event;
use serde::Deserialize;

/// A topic, routing key or queue name that may vary with the event, such as
/// `{aggregate_type}-events`.
///
/// The placeholders are `{aggregate_type}`, `{aggregate_id}`, `{event_type}` and `{tenant}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    AggregateType,
    AggregateId,
    EventType,
    Tenant,
}

impl Piece {
    fn render<'a>(&'a self, event: &'a Event) -> &'a str {
        match self {
            Self::Text(text) => text,
            Self::AggregateType => &event.aggregate_type,
            Self::AggregateId => &event.aggregate_id,
            Self::EventType => event.event_type.as_str(),
            Self::Tenant => event.tenant.as_str(),
        }
    }
}

impl Template {
    pub(crate) fn render(&self, event: &Event) -> String {
        self.0.iter().map(|piece| piece.render(event)).collect()
    }

    /// What the event puts in the placeholders.
    #[cfg(feature = "sqs")]
    pub(crate) fn values<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = &'a str> {
        let placeholders = self.0.iter().filter(|piece| !matches!(piece, Piece::Text(_)));
        placeholders.map(|piece| piece.render(event))
    }
}

impl FromStr for Template {
    type Err = postroom::Error;

    fn from_str(template: &str) -> postroom::Result<Self> {
        let invalid = || {
            let problem = "may have braces only as \
                           {aggregate_type}, {aggregate_id}, {event_type} or {tenant}";
            postroom::Error::invalid("template", problem)
        };
        let mut pieces = Vec::new();
        for (index, part) in template.split('{').enumerate() {
            let mut text = part;
            if index > 0 {
                let placeholder;
                (placeholder, text) = part.split_once('}').ok_or_else(invalid)?;
                pieces.push(match placeholder {
                    "aggregate_type" => Piece::AggregateType,
                    "aggregate_id" => Piece::AggregateId,
                    "event_type" => Piece::EventType,
                    "tenant" => Piece::Tenant,
                    _ => return Err(invalid()),
                });
            }
            if text.contains('}') {
                return Err(invalid());
            }
            pieces.push(Piece::Text(text.to_owned()));
        }
        Ok(Self(pieces))
    }
}

impl TryFrom<String> for Template {
    type Error = postroom::Error;

    fn try_from(template: String) -> postroom::Result<Self> {
        template.parse()
    }
}
