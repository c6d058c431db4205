use crate::rig::{Fault, Rig};
use crate::unhurried;

/// No deadline frees a slot, so a quiet tenant that waited for a hanging handler would wait for good.
#[tokio::test]
async fn quiet_tenants_go_on_beside_neighbours_that_lock_hang_resend_and_are_capped_and_paused() {
    let mut rig = Rig::start(unhurried()).await;

    rig.suffer(Fault::BadNeighbours).await;

    rig.finish().await.assert_sound();
}
