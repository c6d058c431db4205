//! The `postroom` command.
//!
//! `cli` reads the command line. `serve` runs a replica as `config` describes it, with `api` and
//! `console` as its faces, and `demo` runs one beside a made-up shop.

mod api;
mod cli;
mod config;
#[cfg(feature = "console")]
mod console;
mod database;
mod demo;
mod serve;

pub use cli::main;
