//! The console over HTTP, served by the real binary from a real PostgreSQL.
#![cfg(feature = "console")]

mod audit;
mod browser;
mod editor;
mod failing;
mod forms;
mod guards;
mod isolation;
mod messages;
mod pages;
mod payloads;
mod sessions;
mod site;
mod text;
