//! Waiting and handling times, and the traffic of all tenants.

use std::time::Duration;

use postroom::admin::{Admin, Flow, Role, TenantQuery, TrafficQuery, Window};
use postroom::{Consumer, Destination, Envelope, Error, Event, Failure, Kind, Policy, Queue, Relay, Tx};

use crate::kit::*;

async fn total(admin: &Admin, query: TrafficQuery) -> Result<Flow> {
    Ok(admin.traffic(&query).await?.total)
}

async fn last_hour(world: &World) -> Result<Flow> {
    world.sql("select postroom.fold_counts()").await?;
    total(&world.admin(), TrafficQuery::new(Window::Hour)).await
}

#[track_caller]
fn assert_near(found: Duration, seconds: f64) {
    assert!((0.9..=1.1).contains(&(found.as_secs_f64() / seconds)), "{found:?} is not near {seconds} s");
}

/// Completes what is due as an SQL worker would, after a wait and a handling of the seconds that these expressions give.
/// They can use the message's number, `n`.
async fn complete_after(world: &World, waited: &str, took: &str) -> Result<()> {
    let complete = format!(
        "select count(*) from postroom.claim('billing', 1000);
         update postroom.work w
         set changed_at = now() - interval '1 second' * ({took}), due_at = now() - interval '1 second' * ({took} + {waited})
         from (select id, substr(message_id, 2)::integer as n from postroom.envelope) e
         where w.id = e.id and w.lease is not null;
         select postroom.complete(id, lease) from postroom.work where lease is not null"
    );
    Ok(world.sql(complete).await?)
}

#[tokio::test]
async fn percentiles_are_within_a_tenth_in_every_window_however_many_folds_they_took() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme"], 100).await?;
    complete_after(&world, "1000 * n", "100 * (101 - n)").await?;
    while world.value::<i32>("select postroom.fold_counts(7)").await? > 0 {}

    for window in Window::ALL {
        for tenant in [None, Some(tenant("acme"))] {
            let traffic = world.admin().traffic(&TrafficQuery::new(window).tenant(tenant)).await?;
            let Flow { accepted, completed, times, .. } = traffic.total;
            let (waiting, handling) = (times.waiting.unwrap(), times.handling.unwrap());
            assert_eq!((accepted, completed, traffic.queues[0].flow), (100, 100, traffic.total));
            assert_eq!(traffic.steps.iter().map(|step| step.flow.completed).sum::<i64>(), 100);
            for (found, seconds) in [(waiting.p50, 50e3), (waiting.p95, 95e3), (waiting.p99, 99e3), (handling.p50, 5e3)]
            {
                assert_near(found, seconds);
            }
        }
    }
    assert_near(world.admin().tenants(&TenantQuery::default()).await?.items[0].times.handling.unwrap().p95, 9500.0);
    Ok(())
}

#[tokio::test]
async fn someone_who_sees_some_tenants_gets_only_their_counts_and_times() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme", "slow", "globex"], 9).await?;
    complete_after(&world, "case w.tenant when 'slow' then 90000 else 1000 end", "0").await?;
    assert_near(last_hour(&world).await?.times.waiting.unwrap().p95, 90e3);
    world
        .sql("select postroom.accept(t, 's', 'mail', 'unfolded', 't', '1') from unnest('{acme,slow}'::text[]) t")
        .await?;

    let (viewer, hour) = (world.admin_with("v", Role::Viewer, &["acme", "globex"]), TrafficQuery::new(Window::Hour));
    let own = total(&viewer, hour.clone()).await?;
    assert_eq!((own.accepted, own.completed), (7, 6));
    assert_near(own.times.waiting.unwrap().p99, 1000.0);
    assert!(matches!(viewer.traffic(&hour.clone().tenant(tenant("slow"))).await, Err(Error::NotFound)));

    let mail = world.admin().traffic(&hour.queue(Queue::new(Kind::Receipt, "mail")?)).await?;
    assert_eq!((mail.total.accepted, mail.total.times.waiting, mail.queues.len()), (2, None, 2));
    Ok(())
}

const PAUSE: Duration = Duration::from_millis(30);
const MANY: usize = 20;

async fn slow_handler(_: &mut Tx, _: Envelope) -> Result<(), Failure> {
    tokio::time::sleep(PAUSE).await;
    Ok(())
}

struct SlowReceiver;

impl Destination for SlowReceiver {
    async fn publish(&self, _: &Event) -> Result<(), Failure> {
        tokio::time::sleep(PAUSE).await;
        Ok(())
    }
}

#[tokio::test]
async fn in_a_worker_with_one_slot_the_time_behind_other_messages_is_waiting_and_not_handling() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme"], MANY).await?;
    world
        .sql(format!("select postroom.emit('acme', 'order', n::text, 'paid', '1') from generate_series(1, {MANY}) n"))
        .await?;
    let policy = Policy { concurrency: 1, ..Policy::default() };
    let worker = world.worker(Consumer::new("billing").on_any(slow_handler).policy(policy));
    worker.relay(Relay::new("default", SlowReceiver).policy(policy)).run_once().await?;

    last_hour(&world).await?;
    let queues = world.admin().traffic(&TrafficQuery::new(Window::Hour)).await?.queues;
    assert_eq!(queues.len(), 2);
    for queue in queues {
        let (waiting, handling) = (queue.flow.times.waiting.unwrap(), queue.flow.times.handling.unwrap());
        assert!(handling.p50 >= PAUSE.mul_f64(0.9) && waiting.p99 > handling.p50 * 7, "{queue:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_retried_message_waits_from_its_first_due_time_and_a_handlers_transaction_starts_its_handling() -> Result<()>
{
    let world = World::new().await?;
    world.accept("acme", "m1").await?;
    world
        .sql(
            "update postroom.work set due_at = now() - interval '3 hours';
             select postroom.fail(id, lease, 'no', retry_after => '0') from postroom.claim('billing');
             select postroom.claim('billing');
             update postroom.work set changed_at = now() - interval '1 hour'",
        )
        .await?;

    world.sql("select postroom.start(id, lease), postroom.complete(id, lease) from postroom.work").await?;

    let times = last_hour(&world).await?.times;
    assert_near(times.waiting.unwrap().p50, 3.0 * 3600.0);
    assert!(times.handling.unwrap().p50 < Duration::from_secs(600));
    Ok(())
}

#[tokio::test]
async fn the_history_of_all_tenants_keeps_only_what_its_charts_show() -> Result<()> {
    let world = World::new().await?;
    for (id, age) in [("m1", "3 hours"), ("m2", "2 days"), ("m3", "8 days")] {
        world.accept("acme", id).await?;
        world
            .sql(format!("update postroom.delta set at = at - interval '{age}'; select postroom.fold_counts()"))
            .await?;
    }

    let kept: Vec<i32> = world.column("select minutes from postroom.overall_history order by 1").await?;
    assert_eq!(kept, [15, 60, 60]);
    assert_eq!(total(&world.admin(), TrafficQuery::new(Window::Week)).await?.accepted, 2);
    Ok(())
}
