use axum::Json;
use postroom::admin::{FailureGroup, Health, QueueCounts, Search, TenantQuery, Tenants};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::caller::Caller;
use super::parameters::{NoQuery, Query};
use super::problem::renaming;
use super::{Answer, Items, Routes, items};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(tenants))
        .routes(routes!(stats))
        .routes(routes!(search))
        .routes(routes!(failures))
        .routes(routes!(health))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TenantsQuery {
    /// A part of the name.
    contains: Option<String>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<u32>,
    offset: Option<u32>,
}

/// List tenants, the one with the oldest due message first
#[utoipa::path(get, path = "/tenants", tag = "overview", params(TenantsQuery), responses((status = 200, body = Tenants)))]
async fn tenants(Caller(admin): Caller, Query(query): Query<TenantsQuery>) -> Answer<Tenants> {
    let limit = query.limit.unwrap_or(TenantQuery::default().limit);
    let query = TenantQuery::default().contains(query.contains).limit(limit).offset(query.offset.unwrap_or_default());
    Ok(Json(admin.tenants(&query).await?))
}

/// Count messages by queue and state, across tenants
#[utoipa::path(get, path = "/stats", tag = "overview", responses((status = 200, body = Items<QueueCounts>)))]
async fn stats(Caller(admin): Caller, _: NoQuery) -> Answer<Items<QueueCounts>> {
    items(admin.counts().await?)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SearchQuery {
    /// A sender's id, a message's id, a correlation id or an ordering key.
    q: String,
}

/// Find messages by any of their ids, across tenants
#[utoipa::path(get, path = "/search", tag = "overview", params(SearchQuery), responses((status = 200, body = Search)))]
async fn search(Caller(admin): Caller, Query(query): Query<SearchQuery>) -> Answer<Search> {
    Ok(Json(admin.search(&query.q).await.map_err(renaming("search", "q"))?))
}

/// Group DEAD messages by cause, across tenants
#[utoipa::path(get, path = "/failures", tag = "overview", responses((status = 200, body = Items<FailureGroup>)))]
async fn failures(Caller(admin): Caller, _: NoQuery) -> Answer<Items<FailureGroup>> {
    items(admin.failures(None).await?)
}

/// Run the checks of `postroom doctor`
///
/// Needs a key to all tenants.
#[utoipa::path(get, path = "/health", tag = "overview", responses((status = 200, body = Health)))]
async fn health(Caller(admin): Caller, _: NoQuery) -> Answer<Health> {
    Ok(Json(admin.health().await?))
}
