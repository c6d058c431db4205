use crate::admin::Check;
use crate::{DbRole, Error, Postroom, Result};

impl Postroom {
    /// Fails if a restricted role could get past the tenant policies, or if this login cannot become
    /// one. Call it before serving operators.
    pub async fn check_isolation(&self) -> Result<()> {
        let checks = self.isolation_checks().await?;
        if let Some(failed) = checks.into_iter().find(|check| !check.passed) {
            return Err(Error::Setup(format!(
                "tenants are not isolated. {} {}",
                failed.finding,
                failed.fix.unwrap_or_default()
            )));
        }
        for role in [DbRole::Console, DbRole::Overview, DbRole::Auth] {
            self.begin_as(role).await?;
        }
        Ok(())
    }

    pub(crate) async fn isolation_checks(&self) -> Result<Vec<Check>> {
        let checks = sqlx::query_as(include_str!("isolation.sql")).bind(self.role_prefix());
        Ok(checks.fetch_all(&mut *self.connection().await?).await?)
    }
}
