//! Several messages in one transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use postroom::{Consumer, Envelope, Failure, Policy, Tx};

use crate::kit::*;

async fn with_transaction_ids() -> Result<World> {
    let world = World::new().await?;
    world.sql("alter table effects add xid xid8 default pg_current_xact_id()").await?;
    Ok(world)
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_share_transactions_only_within_a_tenant_and_keep_their_own_events() -> Result<()> {
    let emitting = Consumer::new("billing").on_any(async |tx: &mut Tx, message: Envelope| {
        postroom::emit(tx, event!(message.id.to_string()).build()?).await?;
        record(tx, message).await
    });
    for consumer in [emitting, Consumer::function("billing", "record")] {
        let world = with_transaction_ids().await?;
        world
            .sql(
                "create function record(m postroom.message) returns void language sql as $$
                     select postroom.emit(null, 'order', m.id::text, 'shipped', '{}');
                     insert into effects (tenant, receipt) values (m.tenant, m.id);
                 $$",
            )
            .await?;
        world.accept_many(&["acme", "globex"], 1500).await?;

        assert_eq!(world.worker(consumer.share_transactions(8)).run_once().await?, 1500);

        let sizes: Vec<i64> = world.column("select count(*) from effects group by xid").await?;
        assert!((2..=8).contains(sizes.iter().max().unwrap()) && sizes.iter().sum::<i64>() == 1500, "{sizes:?}");
        assert_eq!(world.count("(select from effects group by xid having count(distinct tenant) > 1) mixed").await?, 0);
        let own_events = "effects f join postroom.event e on (e.aggregateid, e.causation_id, e.tenant) = (f.receipt::text, f.receipt::text, f.tenant)";
        assert_eq!(world.count(own_events).await?, 1500);
        world.assert_counts_are_exact().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_bad_message_costs_its_companions_no_attempt() -> Result<()> {
    async fn mostly_good(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
        let name = message.message_id.to_string();
        record(tx, message).await?;
        let statement = match name.as_str() {
            "m300" => return Err("no".into()),
            "m700" => panic!("no"),
            "m1100" => "select pg_sleep(600)",
            "m1500" => "select 1 / 0",
            "m1900" => "rollback",
            _ => return Ok(()),
        };
        let _ = sqlx::raw_sql(statement).execute(&mut **tx).await;
        Ok(())
    }
    let world = World::new().await?;
    world.accept_many(&["acme"], 2000).await?;
    let policy = Policy { deadline: Some(Duration::from_secs(4)), ..one_attempt() };

    world.worker(Consumer::new("billing").on_any(mostly_good).policy(policy).share_transactions(32)).run_once().await?;

    let dead =
        world.column::<String>("select message_id from postroom.summary where state = 'DEAD' order by id").await?;
    assert_eq!(dead, ["m300", "m700", "m1100", "m1500", "m1900"]);
    assert_eq!(world.count("postroom.attempt").await?, 5);
    world.assert_one_effect_each(1995).await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn hot_rows_and_ordering_keys_cost_no_attempt_and_lose_no_update() -> Result<()> {
    let world = World::new().await?;
    world
        .sql(
            "create table balances as select n, 0 as total from generate_series(0, 4) n;
             select postroom.accept('acme', 'shop', 'billing', n::text, 'paid', '1', ordering_key => (n % 100)::text)
             from generate_series(1, 1000) n",
        )
        .await?;
    let add = async |tx: &mut Tx, message: Envelope| {
        let row = message.message_id.as_str().parse::<i32>()? * 7 % 11 % 5;
        sqlx::query("update balances set total = total + 1 where n = $1").bind(row).execute(&mut **tx).await?;
        record(tx, message).await
    };

    world.worker(Consumer::new("billing").on_any(add).policy(one_attempt()).share_transactions(16)).run_once().await?;

    assert_eq!(world.value::<i64>("select sum(total) from balances").await?, 1000);
    assert_eq!(world.count("postroom.attempt").await?, 0);
    let overtaken = "effects a join effects b on a.message_id::int + 100 = b.message_id::int and a.n > b.n";
    assert_eq!(world.count(overtaken).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_group_is_no_larger_than_its_handlers_have_time_for() -> Result<()> {
    let world = with_transaction_ids().await?;
    world.accept_many(&["acme"], 300).await?;
    let unhurried = async |tx: &mut Tx, message: Envelope| {
        tokio::time::sleep(Duration::from_millis(10)).await;
        record(tx, message).await
    };

    world.worker(Consumer::new("billing").on_any(unhurried).share_transactions(256)).run_once().await?;

    assert!(world.value::<i64>("select max(count) from (select count(*) from effects group by xid) sizes").await? <= 6);
    assert_eq!(world.count("effects").await?, 300);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handler_that_ends_a_shared_transaction_doubles_no_companions_effect() -> Result<()> {
    for ending in ["rollback", "commit", "rollback and chain"] {
        let world = World::new().await?;
        world.accept_many(&["acme"], 600).await?;
        let ended = Arc::new(AtomicBool::new(false));
        let once = ended.clone();
        let handler = async move |tx: &mut Tx, message: Envelope| {
            let has_companions = sqlx::query_scalar("select pg_current_xact_id_if_assigned() is not null");
            if has_companions.fetch_one(&mut **tx).await? && !once.swap(true, Ordering::SeqCst) {
                let _ = sqlx::raw_sql(ending).execute(&mut **tx).await;
                return Ok(());
            }
            record(tx, message).await
        };

        let consumer = Consumer::new("billing").on_any(handler).policy(one_attempt()).share_transactions(32);
        world.worker(consumer).run_once().await?;

        assert!(ended.load(Ordering::SeqCst), "no transaction was shared");
        let effects = (world.count("effects").await?, world.count("(select distinct receipt from effects) e").await?);
        assert_eq!(effects, (600, 600), "{ending}");
    }
    Ok(())
}
