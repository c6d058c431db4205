//! The `[[source]]` and `[[destination]]` tables of `postroom.toml`.

mod destination;
mod source;
mod table;

pub use destination::DestinationConfig;
pub use source::SourceConfig;
