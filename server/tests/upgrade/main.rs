//! Upgrades a million receipts beside the running binary of release 0.1.0. See docs/upgrading.md.

#[allow(dead_code, unused_imports, reason = "the server's tests use the rest")]
#[path = "../server/harness/mod.rs"]
mod harness;
#[allow(dead_code, unused_imports, reason = "the fault suite uses the rest")]
#[path = "../faults/rig/mod.rs"]
mod rig;

use rig::{Cluster, Plan, Rig};

const RECEIPTS: usize = 1_000_000;
const WAITING: usize = 30_000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let released = std::env::var("POSTROOM_RELEASED").expect("POSTROOM_RELEASED names the binary of release 0.1.0");
    let mut rig =
        Rig::prepare(Plan { released: Some(released.leak()), ..Plan::default() }, Cluster::start().await).await;
    rig.add_history(RECEIPTS, WAITING).await;
    rig.begin().await;

    let (took, longest) = rig.upgrade().await;

    let report = rig.finish().await;
    println!("\nmigrate     {took:.1?}, during which the application's longest transaction took {longest:.0?}");
    report.assert_sound();
    assert!(report.messages as usize > RECEIPTS);
}
