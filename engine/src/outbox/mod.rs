//! Emitting events, and relaying them.

mod emit;
mod event;
mod new_event;
mod relay;

pub use emit::{emit, emit_batch};
pub use event::{Event, EventBuilder};
pub use new_event::{NewEvent, NewEventBuilder};
pub use relay::{Destination, Relay};
