//! Receiving messages, and handling them.

mod accept;
mod consumer;
mod message;
mod new_receipt;
mod store;
mod writers;

pub use accept::{Accepted, Outcome, accept};
pub(crate) use consumer::Call;
pub use consumer::{Consumer, Handler};
pub use message::{Envelope, Message};
pub use new_receipt::{NewReceipt, NewReceiptBuilder};
pub(crate) use writers::Writers;
