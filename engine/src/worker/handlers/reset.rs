//! Putting a session back as the pool made it, so that nothing which one handler sets reaches another message.

use chrono::{DateTime, Utc};

use crate::db::{Connection, literal};
use crate::{Postroom, Result};

/// `DISCARD ALL`, but for the prepared statements and their plans, which the driver caches. It ends in a
/// select list, which the pool's settings continue.
const DISCARD: &str = "reset session authorization; reset role; reset all; close all; unlisten *; discard temp; \
                       discard sequences; select pg_catalog.pg_advisory_unlock_all()";

/// The statements that reset a session, and then repeat the settings that the pool's `after_connect` makes.
pub(in crate::worker) async fn reset_statements(postroom: &Postroom) -> Result<String> {
    let mut pooled = postroom.connection().await?;
    let before: DateTime<Utc> = sqlx::query_scalar("select clock_timestamp()").fetch_one(&mut *pooled).await?;

    // A pooled connection may carry what its last user set, so the settings are read from a new one.
    let pool = postroom.pool();
    let options = pool.options().clone().min_connections(0).max_connections(1);
    let own_pool = options.connect_lazy_with((*pool.connect_options()).clone());
    let mut fresh = Connection::acquire(&own_pool).await?;

    let last_statements = "select query from pg_stat_activity where backend_start >= $1 and query <> ''";
    let last_statements: Vec<String> = sqlx::query_scalar(last_statements).bind(before).fetch_all(&mut *pooled).await?;
    drop(pooled);
    let settings: Vec<(String, String)> =
        sqlx::query_as(include_str!("pool_settings.sql")).bind(last_statements).fetch_all(&mut *fresh).await?;

    let restore = settings
        .iter()
        .map(|(name, value)| format!(", pg_catalog.set_config({}, {}, false)", literal(name), literal(value)));
    Ok(std::iter::once(DISCARD.into()).chain(restore).collect())
}
