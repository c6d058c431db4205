use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::rig::{Fault, Plan, Rig};

#[tokio::test]
async fn every_kind_of_fault_in_a_random_order_does_no_damage() {
    let mut rig = Rig::start(Plan::default()).await;
    let mut faults = Fault::MIX.map(|(fault, _)| fault);
    faults.shuffle(&mut StdRng::seed_from_u64(rig.plan.seed));

    // No wait for recovery, so that one fault meets the remains of another.
    for fault in faults {
        rig.suffer(fault).await;
        rig.until_acknowledged(rig.acknowledged() + 10).await;
    }

    rig.finish().await.assert_sound();
}
