//! Incidents, which upkeep opens and resolves, and the targets of their alerts.

mod actions;
mod alerts;
mod export;
mod model;
mod read;

pub use alerts::{AlertDelivery, AlertTarget};
pub use export::IncidentRows;
pub use model::{AffectedMessage, AffectedTenant, Incident, IncidentCause, IncidentState, IncidentType};
