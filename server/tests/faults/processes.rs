use crate::rig::{Fault, Plan, Point, Rig};
use crate::{survive, unhurried};

#[tokio::test]
async fn sigkill_at_any_point_loses_nothing_and_repeats_nothing() {
    let staged = [Point::BeforeAck, Point::AfterClaim, Point::BeforeCommit, Point::InCommit].map(Fault::KillAt);

    survive(&mut Rig::start(Plan::default()).await, &[&staged[..], &[Fault::Kill; 3]].concat()).await;
}

/// A lease that was not given back would outlast the test's patience.
#[tokio::test]
async fn sigterm_exits_cleanly_and_leaves_no_lease_behind() {
    survive(&mut Rig::start(unhurried()).await, &[Fault::Terminate; 5]).await;
}

#[tokio::test]
async fn a_handler_that_was_overtaken_commits_nothing() {
    let mut rig = Rig::start(unhurried()).await;

    rig.overtake_a_handler().await;

    rig.finish().await.assert_sound();
}
