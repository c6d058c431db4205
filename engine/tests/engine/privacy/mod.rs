//! Erasure, export, purging one message, and retention by tenant.

mod erasure;
mod export;
mod marker;
mod purge;
mod retention;

use postroom::admin::Erasure;

use crate::kit::*;

async fn erase(world: &World, name: &str) -> Result<Erasure> {
    let tenant = world.tenant(name);
    tenant.erase(name, "They have left").await?;
    Ok(tokio::time::timeout(PATIENCE, tenant.finish_erasure(|_| {})).await??)
}

/// The tables that have a row whose text matches a pattern. A row's text has bytes in hex, and nothing compressed.
async fn tables_with(world: &World, pattern: &str) -> Result<Vec<String>> {
    let tables = sqlx::query_scalar(
        "select relname::text from pg_class
         where case when relnamespace = 'postroom'::regnamespace and relkind = 'r' then query_to_xml(
             format('select 1 as found from %s t where t::text ~ %L limit 1', oid::regclass, $1), true, true, ''
         )::text <> '' end
         order by 1",
    );
    Ok(tables.bind(pattern).fetch_all(world.pool()).await?)
}

/// The tables that hold a text, as it is or as bytes.
async fn tables_holding(world: &World, text: &str) -> Result<Vec<String>> {
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    tables_with(world, &format!("{text}|{hex}")).await
}

/// Asserts that the tenant's name is only where the manual says that it stays.
async fn assert_only_named(world: &World, name: &str) -> Result<()> {
    let mut tables = tables_holding(world, name).await?;
    tables.retain(|table| table != "erasure" && !table.starts_with("audit"));
    assert_eq!(tables, [""; 0]);
    Ok(())
}
