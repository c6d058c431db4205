mod cloudevents;
mod destination;
mod libraries;
mod limits;
mod official;
pub mod request;
mod routing;
mod senders;
