use crate::admin::{Admin, Filter, Page, Paging, Summary, TenantAdmin};
use crate::{Error, Id, Result, Tx};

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

fn at_most_a_page(ids: &[Id]) -> Result<&[Id]> {
    if ids.len() > Paging::MAX_LIMIT as usize {
        return Err(Error::invalid("ids", format!("must name at most {} messages", Paging::MAX_LIMIT)));
    }
    Ok(ids)
}

impl TenantAdmin {
    /// Those of up to 200 messages that are this tenant's, newest first.
    pub async fn get_many(&self, ids: &[Id]) -> Result<Vec<Summary>> {
        self.summaries(self.read().await?, at_most_a_page(ids)?).await
    }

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
    /// Those of up to 200 messages that are in the principal's tenants, newest first, without error texts.
    pub async fn get_many(&self, ids: &[Id]) -> Result<Vec<Summary>> {
        self.summaries(self.read().await?, at_most_a_page(ids)?).await
    }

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
