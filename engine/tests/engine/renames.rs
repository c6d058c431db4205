//! Renaming and retiring consumers and sources.

use postroom::admin::{Named, Role};
use postroom::{Accepted, Consumer, NewReceipt, Outcome, Payload, State};

use crate::kit::*;

fn to(source: &str, consumer: &str, message_id: &str, key: Option<&str>) -> postroom::Result<NewReceipt> {
    let receipt = NewReceipt::builder().tenant("acme").source(source).consumer(consumer).message_id(message_id);
    receipt.event_type("paid").payload(Payload::raw_json("{}")).maybe_ordering_key(key).build()
}

async fn send(world: &World, consumer: &str, message_id: &str, key: Option<&str>) -> Result<Accepted> {
    Ok(world.postroom.accept(to("shop", consumer, message_id, key)?).await?)
}

fn payments() -> Consumer {
    Consumer::new("payments").on_any(record)
}

async fn rename(world: &World) -> postroom::Result<()> {
    world.admin().rename(Named::Consumer, "billing", "payments", None).await.map(drop)
}

async fn finish(world: &World) -> Result<()> {
    world.admin().finish_rename(Named::Consumer, "billing", |_| ()).await?;
    for table in ["status", "counts", "ordering", "key_head", "key_gap", "history", "pause"] {
        assert_eq!(world.count(&format!("postroom.{table} where queue = 'billing'")).await?, 0, "{table}");
    }
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_resend_under_either_name_is_a_duplicate_before_during_and_after_the_move() -> Result<()> {
    let world = World::new().await?;
    world.completed("acme", "done").await?;
    let dead = world.dead("acme", "dead").await?;
    world.accept("acme", "waiting").await?;
    rename(&world).await?;
    world.admin().rename(Named::Source, "shop", "store", Some("a new brand")).await?;
    send(&world, "billing", "during", None).await?;

    loop {
        for (source, consumer) in
            [("shop", "billing"), ("shop", "payments"), ("store", "billing"), ("store", "payments")]
        {
            for name in ["done", "dead", "waiting", "during"] {
                assert_eq!(world.postroom.accept(to(source, consumer, name, None)?).await?.outcome, Outcome::Duplicate);
            }
        }
        if !world.value::<bool>("select postroom.move_renamed()").await? {
            break;
        }
    }

    finish(&world).await?;
    assert_eq!(world.count("postroom.envelope where (source, queue) = ('store', 'payments')").await?, 4);
    world.tenant("acme").requeue(dead.id, dead.version, None).await?;
    world.worker(payments()).run_once().await?;
    world.assert_one_effect_each(4).await?;
    assert_eq!(world.value::<i64>("select sum(completed)::bigint from postroom.traffic").await?, 4);
    assert_eq!(world.count("postroom.audit where action like 'rename%'").await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_line_keeps_its_dead_head_its_gaps_and_its_order_while_a_writer_holds_it() -> Result<()> {
    let world = World::new().await?;
    let (head, gap) = (world.accept_keyed("1", "k").await?, world.accept_keyed("gap", "k").await?);
    world.accept_keyed("2", "k").await?;
    world.kill_all().await?;
    world.tenant("acme").discard(gap, world.get(gap).await?.version, "junk").await?;
    let other = world.accept("globex", "other").await?;
    rename(&world).await?;
    let mut writer = world.pool().begin().await?;
    postroom::accept(&mut writer, to("shop", "payments", "3", Some("k"))?).await?;

    let _worker = world.worker(payments()).start().await?;
    world.probe("globex").wait_for(other, State::Completed).await?;
    writer.commit().await?;
    finish(&world).await?;
    send(&world, "billing", "4", Some("k")).await?;

    let dead = world.get(head).await?;
    assert_eq!((dead.queue.name(), dead.held_behind), ("payments", 3));
    world.tenant("acme").requeue(head, dead.version, None).await?;
    world.wait_until_drained().await?;
    assert_eq!(world.effects().await?, ["other", "1", "2", "3", "4"]);
    Ok(())
}

#[tokio::test]
async fn what_came_early_under_the_new_name_goes_behind_the_old_line_and_a_twin_must_be_discarded() -> Result<()> {
    let world = World::new().await?;
    for (consumer, name) in [("billing", "1"), ("billing", "2"), ("payments", "3"), ("payments", "4")] {
        send(&world, consumer, name, Some("k")).await?;
    }
    let twin = send(&world, "payments", "2", Some("k")).await?.id;

    assert_says(refusal(rename(&world).await), "both names have the message \"2\"");
    world.tenant("acme").discard(twin, world.get(twin).await?.version, "a twin").await?;
    rename(&world).await?;
    finish(&world).await?;
    assert_eq!(send(&world, "billing", "2", Some("k")).await?.outcome, Outcome::Duplicate);
    world.worker(payments()).run_once().await?;

    assert_eq!(world.effects().await?, ["1", "2", "3", "4"]);
    world.assert_no_lines().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rename_under_traffic_with_both_builds_running_loses_doubles_and_reorders_nothing() -> Result<()> {
    let world = World::new().await?;
    flood(&world, "'globex'", 1500).await?;
    let _old = world.worker(billing()).start().await?;
    let _new = world.other_process().await?.worker().consumer(payments()).start().await?;
    let sender = async |key: &str| {
        for n in 0..60 {
            let name = format!("{key}{n:02}");
            send(&world, "billing", &name, Some(key)).await?;
            if n == 20 && key == "a" {
                rename(&world).await?;
            } else if n > 20 && key == "a" {
                assert_eq!(send(&world, "payments", &name, Some(key)).await?.outcome, Outcome::Duplicate);
                world.sql("select postroom.move_renamed()").await?;
            }
        }
        anyhow::Ok(())
    };

    tokio::try_join!(sender("a"), sender("b"), sender("c"))?;
    finish(&world).await?;
    world.wait_until_drained().await?;

    world.assert_one_effect_each(1680).await?;
    let effects = world.effects().await?;
    for key in ["a", "b", "c"] {
        assert!(effects.iter().filter(|name| name.starts_with(key)).is_sorted(), "{key}");
    }
    Ok(())
}

#[tokio::test]
async fn a_rename_gives_way_to_an_open_accept_and_an_older_snapshot_cannot_store_under_the_old_name() -> Result<()> {
    let world = World::new().await?;
    world.accept("acme", "first").await?;
    let mut writer = world.pool().begin().await?;
    postroom::accept(&mut writer, to("shop", "billing", "open", None)?).await?;
    let mut older = world.pool().begin_with("begin isolation level repeatable read").await?;
    sqlx::query("select 1").execute(&mut *older).await?;

    assert_says(refusal(rename(&world).await), "is still open");
    writer.commit().await?;
    rename(&world).await?;
    send(&world, "payments", "twice", None).await?;

    let accept = sqlx::query("select postroom.accept('acme', 'shop', 'billing', 'twice', 'paid', '{}')");
    assert_eq!(sqlstate(accept.execute(&mut *older).await), "40001");
    Ok(())
}

#[tokio::test]
async fn a_pause_carries_over_and_a_name_can_be_changed_again_or_back() -> Result<()> {
    let world = World::new().await?;
    let (id, admin) = (world.accept("acme", "m1").await?, world.admin());
    world.tenant("acme").pause(Some(&world.get(id).await?.queue), "migrating", None).await?;

    for (name, to) in [("billing", "payments"), ("payments", "ledger"), ("ledger", "billing")] {
        admin.rename(Named::Consumer, name, to, None).await?;
        assert_says(refusal(admin.rename(Named::Consumer, to, "hasty", None).await), "still being moved");
        admin.finish_rename(Named::Consumer, name, |_| ()).await?;
        assert_eq!(world.column::<String>("select queue from postroom.pause").await?, [to]);
        for any in ["billing", "payments"] {
            assert_eq!(send(&world, any, "m1", None).await?.id, id);
        }
    }

    admin.retire(Named::Consumer, "payments", None).await?;
    assert_eq!(send(&world, "payments", "m1", None).await?.outcome, Outcome::Accepted);
    Ok(())
}

#[tokio::test]
async fn a_mistyped_name_or_a_lesser_role_changes_nothing() -> Result<()> {
    let world = World::new().await?;
    world.accept("acme", "m1").await?;
    let (admin, long) = (world.admin(), "x".repeat(129));

    for what in Named::ALL {
        assert_eq!(field_of(admin.rename(what, "biling", "payments", None).await), "name");
        assert_eq!(field_of(admin.retire(what, "biling", None).await), "name");
    }
    for to in ["", "billing", "a\0", &long] {
        assert_eq!(field_of(admin.rename(Named::Consumer, "billing", to, None).await), "to");
    }
    let owner = world.admin_with("owner", Role::Admin, &["acme"]);
    assert_says(refusal(owner.rename(Named::Consumer, "billing", "payments", None).await), "on all tenants");
    assert_says(refusal(owner.retire(Named::Consumer, "billing", None).await), "on all tenants");
    assert_eq!(world.actions().await? + world.count("postroom.renamed").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_worker_whose_consumer_looks_renamed_starts_once_it_is_told_and_so_does_the_old_build() -> Result<()> {
    let world = World::new().await?;
    let old = world.worker(billing()).start().await?;
    world.wait_for(world.accept("acme", "m1").await?, State::Completed).await?;
    world.worker(Consumer::new("beside").on_any(record)).start().await?.shutdown().await;
    old.shutdown().await;
    world.worker(Consumer::new("unlike").on_any(refuse)).start().await?.shutdown().await;

    let said = refusal(world.worker(payments()).start().await);
    assert_says(&said, "`postroom consumer rename billing payments`");
    assert_says(&said, "`postroom consumer retire billing`");

    rename(&world).await?;
    world.worker(payments()).start().await?.shutdown().await;
    let _rolled_back = world.worker(billing()).start().await?;
    world.wait_for(world.accept("acme", "m2").await?, State::Completed).await
}
