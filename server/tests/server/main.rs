//! The real binary against a real PostgreSQL, as a login that is no superuser.

mod access;
mod actions;
mod commands;
mod configuration;
mod connections;
mod database_tls;
mod demo;
mod doctor;
mod encodings;
mod floods;
mod harness;
mod isolation;
mod lifecycle;
mod limits;
mod manual;
mod metrics;
mod neighbours;
mod nginx;
mod parsers;
mod posting;
mod reading;
mod real_inputs;
mod schemathesis;
mod secrecy;
mod sharing;
mod upgrade;
