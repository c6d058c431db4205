//! Incidents: the list, and the page of each, which is also its post-mortem.

mod affected;
mod alerts;
mod list;
mod one;
mod related;
mod response;

pub use list::page as list;
pub use one::page as one;
