use super::{Login, Rights, list};
use crate::admin::{Admin, Role};
use crate::names::{check_optional, check_text};
use crate::{DbRole, Error, Result};

impl Admin {
    /// Adds to what a database login may do, and returns it as it is now. The login must exist. A consumer's role, or a
    /// role that logins are members of, can be named too. Needs an all-tenant admin, and is audited.
    ///
    /// ```no_run
    /// # async fn example(admin: postroom::admin::Admin) -> postroom::Result<()> {
    /// use postroom::admin::Rights;
    ///
    /// admin.grant_login("billing_worker", &Rights::default().consume("billing").emit(), None).await?;
    /// # Ok(()) }
    /// ```
    pub async fn grant_login(&self, login: &str, rights: &Rights, reason: Option<&str>) -> Result<Login> {
        let grant = "select postroom.grant_login($1, $2, $3, $4, $5, $6)";
        self.change_login(grant, login, rights, reason).await?.ok_or(Error::NotFound)
    }

    /// Takes these rights from a login, or all that it was granted if `rights` is empty. That holds from its next
    /// transaction. Returns the login if it still reaches Postroom. Needs an all-tenant admin, and is audited.
    pub async fn revoke_login(&self, login: &str, rights: &Rights, reason: Option<&str>) -> Result<Option<Login>> {
        self.change_login("select postroom.revoke_login($1, $2, $3, $4, $5, $6)", login, rights, reason).await
    }

    async fn change_login(
        &self,
        statement: &'static str,
        login: &str,
        rights: &Rights,
        reason: Option<&str>,
    ) -> Result<Option<Login>> {
        self.require_everywhere(Role::Admin)?;
        check_text("login", login)?;
        check_optional("reason", reason)?;
        let Rights { accepts, consumes, relays, emits } = rights;
        for (field, names) in [("accept", accepts), ("consume", consumes), ("relay", relays)] {
            names.iter().try_for_each(|name| check_text(field, name))?;
        }

        let mut tx = self.write_as(DbRole::Auth).await?;
        let change = sqlx::query(statement).bind(login).bind(accepts).bind(consumes).bind(relays).bind(emits);
        change.bind(reason).execute(&mut *tx).await?;
        let changed = list(&mut tx).await?.into_iter().find(|listed| listed.name == login);
        tx.commit().await?;
        Ok(changed)
    }
}
