//! Operating while a later schema adds columns.

use postroom::access::{ExposeSecret, NewKey};
use postroom::admin::{AuditFilter, Paging, Replay, Role, RunAction, RunRequest, TenantQuery};
use postroom::{Error, Kind};

use super::{OPS, Office, RIGHT, grant};
use crate::kit::*;

#[tokio::test]
async fn prepared_statements_outlast_a_new_column_in_every_table() -> Result<()> {
    let mut office = Office::new().await?;
    let completed = office.world.completed("acme", "done").await?;
    let dead = [office.world.dead("acme", "first").await?, office.world.dead("acme", "second").await?];
    // With one connection, the second round meets the statements that the first prepared.
    office.world.postroom = office.world.with_connections(1).await?;
    let (world, access) = (&office.world, office.world.postroom.access());
    let (admin, acme) = (world.admin(), world.tenant("acme"));

    for (round, dead) in dead.iter().enumerate() {
        assert!(office.sign_in(OPS, RIGHT).await.is_some());
        let issued = admin.add_key(&NewKey::new("reports", grant(Role::Viewer, "acme"))).await?;
        assert!(access.key(issued.secret.expose_secret()).await?.is_some());
        assert_eq!(admin.keys().await?.len(), 1);
        admin.revoke_key(issued.key.id).await?;

        acme.pause(None, "migrating", None).await?;
        let run = admin.preview_run(&RunRequest::new(RunAction::Requeue, Kind::Receipt)).await?;
        assert_eq!(admin.start_run(run.id, "fixed").await?.blocked_by.len(), admin.pauses().await?.len());
        admin.cancel_run(run.id).await?;
        acme.resume(None).await?;

        let discarded = acme.discard(dead.id, dead.version, "a test order").await?;
        assert!(matches!(acme.requeue(dead.id, dead.version, None).await, Err(Error::Stale(_))));
        acme.requeue(dead.id, discarded.version, None).await?;
        acme.replay(completed.id, &Replay::new(completed.version, round.to_string(), "lost")).await?;
        assert_eq!(acme.timeline(dead.id).await?.len(), 4);
        assert_eq!(admin.search("done").await?.items.len(), 2 + round);
        assert_eq!(admin.tenants(&TenantQuery::default()).await?.total, 1);
        assert!(!admin.audit(&AuditFilter::default(), Paging::default()).await?.items.is_empty());
        assert!(!admin.health().await?.checks.is_empty());

        let widen = format!(
            "select format('alter table postroom.%I add column later_{round} text', tablename)
             from pg_tables where schemaname = 'postroom'"
        );
        world.sql(world.column::<String>(widen).await?.join(";")).await?;
    }
    Ok(())
}
