use chrono::{DateTime, Utc};
use postroom::State;
use postroom::admin::{IncidentState, IncidentType, Paging};

use super::*;

#[tokio::test]
async fn a_failure_that_passes_on_the_next_try_or_two_opens_none() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme", "globex"], 20).await?;

    fail(&world, 2).await?;
    world.work().await?;
    review(&world).await?;

    assert_eq!((world.count("postroom.incident").await?, world.count("postroom.watched_message").await?), (0, 0));
    Ok(())
}

#[tokio::test]
async fn an_incident_keeps_its_start_end_builds_tenants_and_messages_after_retention_has_dropped_them() -> Result<()> {
    let (world, opened) = bad_deploy().await?;
    let first: DateTime<Utc> = world.value("select min(ended_at) from postroom.attempt").await?;
    assert_eq!((opened.r#type, opened.started_at, opened.remaining), (IncidentType::Failing, first, 4));
    world.accept("initech", "brief").await?;
    fail(&world, 1).await?;

    world.work().await?;
    let last: DateTime<Utc> = world.value("select max(ended_at) from postroom.outcome").await?;
    settle(&world).await?;
    world.sql("select postroom.drop_messages('receipt', '0')").await?;

    let resolved = incidents(&world, IncidentState::Resolved).await?.remove(0);
    assert_eq!((resolved.id, resolved.started_at, resolved.resolved_at), (opened.id, first, Some(last)));
    assert_eq!((resolved.tenant_count, resolved.message_count, resolved.remaining), (3, 5, 0));
    assert_eq!((resolved.builds, resolved.cause.as_deref()), (vec!["bad-build".to_owned()], Some("PaymentError")));
    let messages = world.admin().incident_messages(None, opened.id, Paging::default()).await?.items;
    assert_eq!((messages.len(), messages[0].name.as_deref()), (5, Some("brief")));
    assert!(messages.iter().all(|message| message.outcome == Some(State::Completed)));

    while world.value::<i32>("select postroom.drop_history('0', 2)").await? > 0 {}
    for table in ["incident", "incident_part", "incident_message", "watched_message"] {
        assert_eq!(world.count(&format!("postroom.{table}")).await?, 0, "{table}");
    }
    Ok(())
}

#[tokio::test]
async fn a_dead_message_holds_its_incident_open_until_it_is_discarded_and_counts_once() -> Result<()> {
    let world = World::new().await?;
    let dead = world.dead("acme", "m1").await?;
    let acme = world.tenant("acme");
    settle(&world).await?;
    acme.discard(dead.id, dead.version, "junk").await?;
    review(&world).await?;

    acme.requeue(dead.id, world.get(dead.id).await?.version, None).await?;
    world.kill_all().await?;
    settle(&world).await?;
    let incident = the_open_one(&world).await?;
    assert_eq!((incident.message_count, incident.remaining), (1, 1));

    acme.discard(dead.id, world.get(dead.id).await?.version, "junk").await?;
    settle(&world).await?;
    assert!(open(&world).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn an_old_incident_hides_neither_another_cause_nor_the_return_of_its_own() -> Result<()> {
    let world = World::new().await?;
    let mut count = 0;
    for (error, quiet_for) in [("no account", "0"), ("no ledger", "10 minutes"), ("no account", "3 hours")] {
        let ago = format!("now() - interval '{quiet_for}'");
        world.sql(format!("update postroom.incident set new_cause_at = {ago}, failed_at = {ago}")).await?;
        count += 1;
        world.accept("acme", &format!("m{count}")).await?;
        fail_with(&world, &format!("'{error}', permanent => true")).await?;
        review(&world).await?;
        assert_eq!(open(&world).await?.len(), count, "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_fault_that_splits_into_many_causes_opens_few_incidents() -> Result<()> {
    let name = "translate(m.message_id, '0123456789', 'abcdefghij')";
    for (arguments, expected) in [(format!("'no account for ' || {name}"), 1), (format!("'no', cause => {name}"), 5)] {
        let world = World::new().await?;
        world.accept_many(&["acme"], 150).await?;

        fail_with(&world, &format!("{arguments}, permanent => true")).await?;
        review(&world).await?;

        let open = open(&world).await?;
        assert_eq!((open.len(), open.iter().map(|incident| incident.message_count).sum::<i64>()), (expected, 150));
    }
    Ok(())
}

#[tokio::test]
async fn a_crowd_whose_retries_wait_behind_a_backlog_opens_one_before_any_third_try() -> Result<()> {
    let world = World::new().await?;
    flood(&world, "'t' || n % 30", 600).await?;
    fail(&world, 1).await?;
    assert!(open(&world).await?.is_empty());

    world.sql("update postroom.watched_message set failed_at = failed_at - interval '30 seconds'").await?;
    review(&world).await?;

    let incident = the_open_one(&world).await?;
    assert_eq!((incident.tenant_count, incident.message_count), (30, 600));
    Ok(())
}

#[tokio::test]
async fn a_review_takes_one_batch_and_a_large_incident_does_not_delay_the_end_of_a_small_one() -> Result<()> {
    let world = World::new().await?;
    let step = "update postroom.incident_review set due_at = '-infinity'; select postroom.review_incidents(20)";
    flood(&world, "'acme'", 200).await?;
    fail_with(&world, "'no', cause => 'large', permanent => true").await?;
    world.sql(step).await?;
    assert_eq!(the_open_one(&world).await?.message_count, 20);
    world.accept("globex", "m1").await?;
    fail(&world, 3).await?;

    world.work().await?;
    world.sql(step).await?;

    let remaining: Vec<_> = open(&world).await?.iter().map(|incident| incident.remaining).collect();
    assert_eq!(remaining, [0, 200]);
    Ok(())
}

#[tokio::test]
async fn workers_that_review_at_once_open_one_incident() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme", "globex"], 10).await?;
    world.kill_all().await?;

    let mut first = world.pool().begin().await?;
    sqlx::query("select postroom.review_incidents()").execute(&mut *first).await?;
    world.sql("select postroom.review_incidents()").await?;
    first.commit().await?;
    review(&world).await?;

    assert_eq!(the_open_one(&world).await?.message_count, 10);
    Ok(())
}

#[tokio::test]
async fn an_incident_stays_open_until_its_requeued_messages_have_run() -> Result<()> {
    let world = World::new().await?;
    let dead = world.dead("acme", "m1").await?;
    review(&world).await?;

    world.tenant("acme").requeue(dead.id, dead.version, None).await?;
    settle(&world).await?;
    assert_eq!(the_open_one(&world).await?.remaining, 1);

    world.work().await?;
    settle(&world).await?;
    assert!(open(&world).await?.is_empty());
    Ok(())
}
