//! The real binary against a real PostgreSQL, as a login that is no superuser.

mod access;
mod actions;
mod commands;
mod configuration;
mod demo;
mod floods;
mod harness;
mod isolation;
mod lifecycle;
mod limits;
mod parsers;
mod posting;
mod reading;
mod real_inputs;
mod schemathesis;
mod secrecy;
