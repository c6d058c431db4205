//! The real binary against a real PostgreSQL, as a login that is no superuser.

mod access;
mod actions;
mod commands;
mod configuration;
mod demo;
mod harness;
mod isolation;
mod lifecycle;
mod limits;
mod posting;
mod reading;
mod real_inputs;
