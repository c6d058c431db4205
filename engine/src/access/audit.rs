use crate::admin::{Channel, Principal};
use crate::{Result, Tenant, Tx};

/// An audit row about access. It is written in the transaction of the change that it describes.
pub(super) struct Entry<'a> {
    pub actor: &'a str,
    pub channel: Channel,
    pub action: &'static str,
    pub tenant: Option<&'a Tenant>,
    pub detail: &'a str,
}

impl<'a> Entry<'a> {
    pub fn by(principal: &'a Principal, action: &'static str, tenant: Option<&'a Tenant>, detail: &'a str) -> Self {
        Self { actor: &principal.name, channel: principal.channel, action, tenant, detail }
    }

    /// What someone did with their own password, which belongs to no tenant.
    pub fn own(actor: &'a str, action: &'static str, detail: &'a str) -> Self {
        Self { actor, channel: Channel::Console, action, tenant: None, detail }
    }

    pub async fn write(self, tx: &mut Tx) -> Result<()> {
        sqlx::query(
            "insert into postroom.audit (tenant, actor, channel, action, detail)
             values ($1, $2, $3, $4, nullif($5, ''))
             returning postroom.commit_durably()",
        )
        .bind(self.tenant)
        .bind(self.actor)
        .bind(self.channel)
        .bind(self.action)
        .bind(self.detail)
        .execute(&mut **tx)
        .await?;
        Ok(())
    }
}
