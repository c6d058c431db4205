//! Emitting events, and relaying them.

mod answer;
mod emit;
mod endpoint;
mod event;
mod networks;
mod new_event;
mod relay;

pub(crate) use answer::AnswerCell;
pub use answer::{Answer, NoAnswer};
pub use emit::{emit, emit_batch};
pub use endpoint::{EndpointRules, EndpointRulesBuilder, Recipient, is_reserved_header};
pub use event::{Event, EventBuilder};
pub use networks::Networks;
pub use new_event::{NewEvent, NewEventBuilder};
pub use relay::{Destination, Relay};
