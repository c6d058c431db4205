//! Many slots on one modest pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use postroom::{Consumer, Envelope, Policy, Relay, State, Tx};

use crate::kit::*;

fn hanging(name: &str, running: &Arc<AtomicUsize>, concurrency: usize) -> Consumer {
    let running = running.clone();
    let policy = Policy { concurrency, deadline: Some(10 * PATIENCE), ..Policy::default() };
    Consumer::new(name).policy(policy).on_any(async move |_: &mut Tx, _: Envelope| {
        running.fetch_add(1, Ordering::SeqCst);
        std::future::pending().await
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn hanging_consumers_leave_connections_for_other_consumers_and_for_deliveries() -> Result<()> {
    for (consumers, concurrency) in [(1, 100), (12, Policy::AUTO)] {
        let world = World::new().await?;
        let running = Arc::new(AtomicUsize::new(0));
        let mut worker = world.with_connections(10).await?.worker().consumer(billing());
        for n in 0..consumers {
            worker = worker.consumer(hanging(&format!("slow{n}"), &running, concurrency));
            world.sql(format!("select postroom.accept('t' || m % 3, 's', 'slow{n}', m::text, 't', '1') from generate_series(1, 30) m")).await?;
        }
        let _worker = worker.relay(Relay::new("default", Sink::new())).start().await?;
        until("they hang", async || Ok(running.load(Ordering::SeqCst) >= 6)).await?;
        let stalled = "postroom.work where state = 'PROCESSING' and changed_at < now() - interval '1.2 seconds'";
        until("they are known to be slow", async || Ok(world.count(stalled).await? >= 6)).await?;

        world.wait_for(world.emit(event!("7").tenant("acme").build()?).await?, State::Completed).await?;
        world.wait_for(world.accept("acme", "m1").await?, State::Completed).await?;

        assert!(running.load(Ordering::SeqCst) < 8);
        assert_eq!(world.count("postroom.attempt").await?, 0);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_consumers_drain_through_three_connections_with_no_attempt_spent() -> Result<()> {
    let world = World::new().await?;
    world
        .sql("select postroom.accept('acme', 's', 'c' || n % 20, n::text, 't', '1') from generate_series(1, 400) n")
        .await?;
    let consumers = (0..20).map(|n| Consumer::new(format!("c{n}")).on_any(record));

    let _worker =
        consumers.fold(world.with_connections(3).await?.worker(), |all, one| all.consumer(one)).start().await?;
    world.wait_until_drained().await?;

    assert_eq!(world.count("postroom.attempt").await?, 0);
    world.assert_one_effect_each(400).await
}
