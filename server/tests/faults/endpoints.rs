use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::rig::{Fault, Plan, Rig};
use crate::unhurried;

#[tokio::test]
#[ignore = "needs the senders' libraries from connectors/tests/tools/install"]
async fn through_every_kind_of_fault_each_endpoint_gets_its_own_events_signed_and_in_order() {
    let mut rig = Rig::start(Plan { endpoints: true, ..Plan::default() }).await;
    let mut faults = Fault::MIX.map(|(fault, _)| fault);
    faults.shuffle(&mut StdRng::seed_from_u64(rig.plan.seed));

    for fault in faults {
        rig.suffer(fault).await;
        rig.until_acknowledged(rig.acknowledged() + 10).await;
    }

    let (mut database, mut ledger) = rig.wind_down().await;
    let mut deliveries = ledger.deliveries.clone();
    rig.check(&mut database, std::mem::take(&mut ledger)).await.assert_sound();

    // The checker would have noticed.
    deliveries.retain(|(_, event)| event.endpoint != "globex/second");
    deliveries[0].1.endpoint = "another/first".into();
    ledger.deliveries = deliveries;
    let report = rig.check(&mut rig.cluster.connect().await, ledger).await;
    report.assert_shows("a subscribed endpoint missed an event");
    report.assert_shows("an endpoint got an event that was not for it");
}

/// No deadline frees a slot, so a quiet tenant that waited for a hanging endpoint would wait for good.
#[tokio::test]
#[ignore = "needs the senders' libraries from connectors/tests/tools/install"]
async fn a_quiet_tenants_endpoint_goes_on_beside_bad_neighbours() {
    let mut rig = Rig::start(Plan { endpoints: true, ..unhurried() }).await;

    rig.suffer(Fault::BadNeighbours).await;

    rig.finish().await.assert_sound();
}
