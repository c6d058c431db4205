//! When a key stops working: by its expiry, and with the person who made it.

use chrono::{TimeDelta, Utc};
use postroom::Error;
use postroom::access::{ClientAddr, ExposeSecret, IssuedKey, NewKey, Person};
use postroom::admin::{Admin, Grant, Principal, Role, Scope};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{OPS, Office, RIGHT, grant};
use crate::kit::*;

const EVERYWHERE: Grant = Grant { scope: Scope::AllTenants, role: Role::Admin };

impl Office {
    async fn ops_as_admin(&self) -> Result<Admin> {
        self.root.grant(OPS, &EVERYWHERE).await?;
        let ticket = self.sign_in(OPS, RIGHT).await.unwrap();
        Ok(self.world.postroom.admin(self.world.postroom.access().operator(&ticket).await?.unwrap()))
    }

    async fn holder(&self, key: &IssuedKey) -> Option<Admin> {
        match self.world.postroom.access().key(key.secret.expose_secret()).await {
            Err(Error::Forbidden(_)) => None,
            holder => Some(self.world.postroom.admin(holder.unwrap()?.principal())),
        }
    }

    async fn may_run(&self, principal: &Principal) -> Result<bool> {
        let question = format!("select postroom.may_operate('{}', 'acme')", principal.credential.unwrap());
        let mut superuser = PgConnection::connect(self.world.db.superuser_url()).await?;
        Ok(sqlx::query_scalar(AssertSqlSafe(question)).fetch_one(&mut superuser).await?)
    }
}

#[tokio::test]
async fn a_removed_admins_keys_go_with_them_and_so_do_the_keys_that_those_made() -> Result<()> {
    let office = Office::new().await?;
    let ops = office.ops_as_admin().await?;
    let unrelated = office.root.add_key(&NewKey::new("deploys", EVERYWHERE)).await?;
    let made = ops.add_key(&NewKey::new("scripts", EVERYWHERE)).await?;
    let through_key = office.holder(&made).await.unwrap();
    let spare = through_key.add_key(&NewKey::new("spare", EVERYWHERE)).await?;

    assert_eq!(office.root.remove_operator(OPS).await?.len(), 2);

    assert!(office.holder(&made).await.is_none() && office.holder(&spare).await.is_none());
    assert!(office.holder(&unrelated).await.is_some());
    // Nor does a request that was already under way get one more.
    for late in [ops, through_key] {
        assert!(matches!(late.add_key(&NewKey::new("late", EVERYWHERE)).await, Err(Error::Forbidden(_))));
    }
    Ok(())
}

#[tokio::test]
async fn a_key_that_is_kept_works_on_with_no_owner() -> Result<()> {
    let office = Office::new().await?;
    let key = office.ops_as_admin().await?.add_key(&NewKey::new("till", grant(Role::Sender, "acme"))).await?;
    assert_eq!(key.key.owner.as_deref(), Some(OPS));

    assert_eq!(office.root.remove_operator_keeping_keys(OPS).await?.len(), 1);

    assert!(office.holder(&key).await.is_some());
    assert_eq!(office.root.keys().await?[0].owner, None);
    Ok(())
}

#[tokio::test]
async fn without_the_admin_role_its_keys_expire_and_a_sender_gets_a_week() -> Result<()> {
    let office = Office::new().await?;
    let ops = office.ops_as_admin().await?;
    office.root.grant(OPS, &grant(Role::Admin, "acme")).await?;
    let covered = ops.add_key(&NewKey::new("covered", grant(Role::Operator, "acme"))).await?;
    let wider = ops.add_key(&NewKey::new("wider", EVERYWHERE)).await?;
    let sender = ops.add_key(&NewKey::new("sender", grant(Role::Sender, "acme"))).await?;

    let changed = office.root.grant(OPS, &Grant { scope: Scope::AllTenants, role: Role::Viewer }).await?;

    assert_eq!(changed.len(), 2);
    assert!(office.holder(&wider).await.is_none());
    assert!(office.holder(&covered).await.is_some() && office.holder(&sender).await.is_some());
    let notice = changed.iter().find(|key| key.role == Role::Sender).unwrap();
    assert!(notice.expires_soon && notice.expires_at.unwrap() > Utc::now() + TimeDelta::days(6));

    office.root.set_key_expiry(wider.key.id, None).await?;
    assert!(office.holder(&wider).await.is_some());
    Ok(())
}

#[tokio::test]
async fn a_key_neither_makes_nor_becomes_one_that_outlasts_it() -> Result<()> {
    let office = Office::new().await?;
    let tomorrow = Utc::now() + TimeDelta::days(1);
    let key = office.root.add_key(&NewKey::new("today", EVERYWHERE).expires_at(tomorrow)).await?;
    let (holder, next) = (office.holder(&key).await.unwrap(), NewKey::new("next", EVERYWHERE));

    assert_eq!(holder.add_key(&next).await?.key.expires_at, key.key.expires_at);
    assert_eq!(holder.set_key_expiry(key.key.id, None).await?.expires_at, key.key.expires_at);
    for at in [tomorrow + TimeDelta::hours(1), Utc::now() - TimeDelta::hours(1)] {
        let refused = holder.add_key(&next.clone().expires_at(at)).await;
        assert!(matches!(refused, Err(Error::Invalid { field, .. }) if field == "expires_at"));
    }
    Ok(())
}

#[tokio::test]
async fn a_run_cannot_rely_on_an_expired_key_or_on_groups_that_are_a_day_old() -> Result<()> {
    let office = Office::new().await?;
    let access = office.world.postroom.access();
    let key = office.holder(&office.root.add_key(&NewKey::new("runs", EVERYWHERE)).await?).await.unwrap();
    let (issuer, subject, label) = ("https://login.example.com".into(), "1".into(), "kim".into());
    let person = Person { issuer, subject, label, grants: vec![EVERYWHERE] };
    let ticket = access.sign_in_person(&person, ClientAddr([192, 0, 2, 1].into())).await?.unwrap();
    let (person, ops) = (access.operator(&ticket).await?.unwrap(), office.ops_as_admin().await?);
    assert!(office.may_run(key.principal()).await? && office.may_run(&person).await?);

    office.world.as_superuser("update postroom.api_key set expires_at = now()").await?;
    office.world.as_superuser("update postroom.account set signed_in_at = now() - interval '1 day'").await?;

    assert!(!office.may_run(key.principal()).await? && !office.may_run(&person).await?);
    assert!(office.may_run(ops.principal()).await?);
    Ok(())
}
