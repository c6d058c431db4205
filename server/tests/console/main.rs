//! The console over HTTP, served by the real binary from a real PostgreSQL.
#![cfg(feature = "console")]

mod browser;
mod guards;
mod isolation;
mod messages;
mod payloads;
mod sessions;
mod site;
mod text;
