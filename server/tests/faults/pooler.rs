use crate::rig::{Break, Cluster, Fault, Plan, Pooling, Rig};
use crate::survive;

/// With far fewer connections than the replicas' pools hold.
fn pooled(max_prepared_statements: usize) -> Plan {
    Plan { pooling: Some(Pooling { replicas: 2, pool_size: 8, max_prepared_statements }), ..Plan::default() }
}

#[tokio::test]
#[ignore = "needs server/tests/tools/install"]
async fn everything_works_through_pgbouncer_in_transaction_mode() {
    let faults = [Fault::Kill, Fault::AllWires(Break::Cut), Fault::RestartDatabase, Fault::Terminate];

    survive(&mut Rig::start(pooled(200)).await, &faults).await;
}

/// Every client numbers its statements alike, so one would run another's.
#[tokio::test]
#[ignore = "needs server/tests/tools/install"]
async fn a_pooler_that_mixes_up_prepared_statements_stops_the_start() {
    let rig = Rig::prepare(pooled(0), Cluster::start().await).await;

    let log = rig.try_start_replica(0).await.err().expect("it refuses to start");

    assert!(log.contains("max_prepared_statements"), "{log}");
}
