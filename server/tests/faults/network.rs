use crate::rig::{Break, Fault, Plan, Rig};
use crate::survive;

#[tokio::test]
async fn replicas_recover_by_themselves_from_cut_and_silent_connections() {
    let faults = [Break::Cut, Break::Cut, Break::Swallow, Break::SwallowReplies].map(Fault::AllWires);

    survive(&mut Rig::start(Plan::default()).await, &faults).await;
}
