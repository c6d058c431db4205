use sqlx::AssertSqlSafe;

use super::{Endpoint, EndpointCounts, EndpointState, Endpoints};
use crate::admin::{Admin, Page, Paging, Role};
use crate::{DestinationName, Error, Id, Result, Tenant, Tx};

/// The policies of the transaction's role decide which endpoints these are.
fn select(with_url: bool, rest: &str) -> AssertSqlSafe<String> {
    let url = if with_url { "url," } else { "" };
    AssertSqlSafe(format!(
        "select id, tenant, destination, state, version, {url} origin, description, event_types, header_names, created_at,
                failing_since, probe_at, disabled_at, disabled_why as disabled_by,
                case when old_secret_until > now() then old_secret_until end as old_secret_until
         from postroom.endpoint
         cross join lateral (
             select case
                 when removed_at is not null then 'removed'
                 when disabled_at is not null then 'disabled'
                 when failing_since is not null then 'failing'
                 else 'active'
             end
         ) s (state)
         {rest}"
    ))
}

async fn page(mut tx: Tx, with_url: bool, state: Option<EndpointState>, paging: Paging) -> Result<Page<Endpoint>> {
    let rest =
        "where (state = $1 or $1 is null and removed_at is null) and ($2 is null or id < $2) order by id desc limit $3";
    let query = sqlx::query_as(select(with_url, rest)).bind(state).bind(paging.cursor).bind(paging.fetch()?);
    Ok(paging.page(query.fetch_all(&mut *tx).await?, |endpoint: &Endpoint| endpoint.id))
}

async fn destinations(mut tx: Tx) -> Result<Vec<DestinationName>> {
    let query = sqlx::query_scalar("select name from postroom.endpoint_destination order by name");
    Ok(query.fetch_all(&mut *tx).await?)
}

impl Endpoints {
    /// The tenant's endpoints, newest first.
    pub async fn list(&self, state: Option<EndpointState>, paging: Paging) -> Result<Page<Endpoint>> {
        page(self.tenant.read().await?, self.may(Role::Operator), state, paging).await
    }

    /// One endpoint, also if it was removed.
    pub async fn get(&self, id: Id) -> Result<Endpoint> {
        self.load(&mut self.tenant.read().await?, id).await
    }

    /// The destinations that an endpoint can be added to.
    pub async fn destinations(&self) -> Result<Vec<DestinationName>> {
        destinations(self.tenant.read().await?).await
    }

    pub(super) async fn load(&self, tx: &mut Tx, id: Id) -> Result<Endpoint> {
        let query = sqlx::query_as(select(self.may(Role::Operator), "where id = $1")).bind(id);
        query.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound)
    }
}

impl Admin {
    /// The endpoints of all the principal's tenants, newest first, without their URLs' paths.
    pub async fn endpoints(&self, state: Option<EndpointState>, paging: Paging) -> Result<Page<Endpoint>> {
        page(self.read().await?, false, state, paging).await
    }

    /// Counts the endpoints of one tenant, or of all the principal's.
    pub async fn endpoint_counts(&self, tenant: Option<&Tenant>) -> Result<EndpointCounts> {
        let query = sqlx::query_as(
            "select count(*) as \"all\", count(failing_since) filter (where disabled_at is null) as failing,
                    count(disabled_at) as disabled
             from postroom.endpoint
             where removed_at is null",
        );
        Ok(query.fetch_one(&mut *self.read_within(tenant).await?).await?)
    }

    /// The destinations that have endpoints.
    pub async fn endpoint_destinations(&self) -> Result<Vec<DestinationName>> {
        destinations(self.read().await?).await
    }
}
