use crate::admin::{Admin, Filter, Page, Paging, Summary, TenantAdmin};
use crate::{Id, Result, Tx};

impl Filter {
    /// The newest `count` matching ids that lie strictly between the two bounds.
    pub(in crate::admin) async fn ids(
        &self,
        tx: &mut Tx,
        after: Option<Id>,
        before: Option<Id>,
        count: i32,
    ) -> Result<Vec<Id>> {
        let query = sqlx::query_scalar("select unnest(postroom.newest($1, $2, $3, $4))");
        Ok(query.bind(self.checked()?).bind(after).bind(before).bind(count).fetch_all(&mut **tx).await?)
    }

    async fn count_newer(&self, mut tx: Tx, than: Id) -> Result<i64> {
        Ok(self.ids(&mut tx, Some(than), None, Paging::MAX_LIMIT as i32).await?.len() as i64)
    }
}

impl TenantAdmin {
    /// This tenant's messages, newest first.
    pub async fn list(&self, filter: &Filter, paging: Paging) -> Result<Page<Summary>> {
        let mut tx = self.read().await?;
        let ids = filter.ids(&mut tx, None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(self.summaries(tx, &ids).await?, |summary| summary.id))
    }

    /// How many matching messages are newer than the given one, up to 200.
    pub async fn count_newer(&self, filter: &Filter, than: Id) -> Result<i64> {
        filter.count_newer(self.read().await?, than).await
    }
}

impl Admin {
    /// The messages of all the principal's tenants, newest first, without error texts.
    pub async fn list(&self, filter: &Filter, paging: Paging) -> Result<Page<Summary>> {
        let mut tx = self.read().await?;
        let ids = filter.ids(&mut tx, None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(self.summaries(tx, &ids).await?, |summary| summary.id))
    }

    /// How many matching messages are newer than the given one, up to 200.
    pub async fn count_newer(&self, filter: &Filter, than: Id) -> Result<i64> {
        filter.count_newer(self.read().await?, than).await
    }
}
