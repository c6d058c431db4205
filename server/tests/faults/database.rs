use sqlx::Executor;

use crate::harness::eventually;
use crate::rig::{Cluster, Fault, Plan, Rig};
use crate::survive;

#[tokio::test]
async fn a_restarted_or_killed_database_keeps_everything_that_was_acknowledged() {
    let faults = [Fault::RestartDatabase, Fault::KillDatabase, Fault::KillDatabase];

    survive(&mut Rig::start(Plan::default()).await, &faults).await;
}

#[tokio::test]
async fn a_promoted_synchronous_standby_has_everything_that_was_acknowledged() {
    survive(&mut Rig::start(Plan::default()).await, &[Fault::Failover]).await;
}

#[tokio::test]
async fn replicas_leave_a_standby_that_their_address_led_to_for_a_moment() {
    survive(&mut Rig::start(Plan::default()).await, &[Fault::VisitStandby]).await;
}

#[tokio::test]
async fn work_goes_on_under_an_open_snapshot_and_health_names_its_holder() {
    let mut rig = Rig::prepare(Plan::default(), Cluster::start().await).await;
    let mut holder = rig.cluster.connect().await;
    holder.execute("set application_name = 'a long report'; begin isolation level repeatable read").await.unwrap();
    holder.execute("select count(*) from app.accounts").await.unwrap();

    rig.begin().await;
    rig.until_acknowledged(500).await;

    eventually("health names the holder", async || {
        (rig.admin().get("health").await.json()["oldest_transaction"]["application"] == "a long report").then_some(())
    })
    .await;
    survive(&mut rig, &[Fault::Kill]).await;
    holder.execute("commit").await.expect("the snapshot was held to the end");
}
