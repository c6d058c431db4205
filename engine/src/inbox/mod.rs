//! Receiving messages, and handling them.

mod accept;
mod checks;
mod consumer;
mod function;
mod handling;
mod message;
mod new_receipt;
mod store;
mod writers;

pub use accept::{Accepted, Outcome, accept};
pub use consumer::{Consumer, Handler};
pub(crate) use handling::{Handling, Session};
pub use message::{Envelope, Message};
pub use new_receipt::{NewReceipt, NewReceiptBuilder};
pub(crate) use writers::Writers;
