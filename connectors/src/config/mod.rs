//! The `[[source]]` and `[[destination]]` tables of `postroom.toml`.

mod destination;
mod size;
mod source;
mod table;

pub use destination::DestinationConfig;
pub(crate) use size::size;
pub use source::SourceConfig;
pub(crate) use table::Table;
