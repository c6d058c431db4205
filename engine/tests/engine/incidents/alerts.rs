use chrono::{TimeDelta, Utc};
use postroom::admin::IncidentType;

use super::*;

async fn target(world: &World, name: &str, types: &[IncidentType]) -> Result<()> {
    world.admin().register_alert_target(name, "webhook", types, "https://console.example/").await?;
    Ok(())
}

async fn alerts(world: &World) -> Result<Vec<String>> {
    Ok(world.column("select destination || ' ' || type from postroom.event order by id").await?)
}

#[tokio::test]
async fn a_target_is_told_once_of_the_start_again_after_a_snooze_and_once_of_the_end() -> Result<()> {
    let (world, incident) = bad_deploy().await?;
    target(&world, "chat", &IncidentType::ALL).await?;
    target(&world, "only-late", &[IncidentType::Late]).await?;
    target(&world, "lapsed", &IncidentType::ALL).await?;
    world.sql("update postroom.alert_target set seen_at = now() - interval '2 hours' where name = 'lapsed'").await?;
    fail(&world, 2).await?;
    world.admin().snooze_incident(incident.id, incident.version, Utc::now() + TimeDelta::hours(1), None).await?;
    review(&world).await?;
    assert_eq!(alerts(&world).await?, ["alert:chat incident.opened"]);

    world.sql("update postroom.incident set snoozed_until = now()").await?;
    review(&world).await?;
    world.work().await?;
    settle(&world).await?;
    review(&world).await?;

    assert_eq!(alerts(&world).await?[1..], ["alert:chat incident.reminder", "alert:chat incident.resolved"]);
    for payload in world.column::<String>("select payload::text from postroom.event").await? {
        assert_says(&payload, &format!("https://console.example/incidents/{}", incident.id));
        assert!(payload.contains("PaymentError") && !payload.contains("Alice"), "{payload}");
    }
    Ok(())
}

#[tokio::test]
async fn a_failing_target_is_reported_through_the_others_and_never_through_itself() -> Result<()> {
    let world = World::new().await?;
    target(&world, "broken", &IncidentType::ALL).await?;
    target(&world, "sound", &IncidentType::ALL).await?;
    world.admin().test_alert("broken").await?;

    let refuse = "select postroom.fail(id, lease, 'gone', true) from postroom.claim('alert:broken', kind => 'event')";
    world.sql(refuse).await?;
    settle(&world).await?;

    assert_eq!(alerts(&world).await?, ["alert:broken alert.test", "alert:sound incident.opened"]);
    let latest = world.admin().alert_targets().await?.remove(0).latest;
    assert_eq!(latest.map(|alert| alert.state), Some(postroom::State::Dead));
    Ok(())
}

/// Makes a message of each of these tenants DEAD in a queue.
async fn kill(world: &World, queue: &str, cause: &str, tenants: &str) -> Result<()> {
    let kill = format!(
        "select postroom.accept(t, 'shop', '{queue}', '{cause}', 'paid', '1') from unnest('{{{tenants}}}'::text[]) t;
         select postroom.fail(id, lease, 'no', true, cause => '{cause}') from postroom.claim('{queue}', 100)"
    );
    world.sql(kill).await?;
    review(world).await
}

async fn discard_dead(world: &World, cause: &str) -> Result<()> {
    let discard = format!("select postroom.discard(id, version, 'junk') from postroom.outcome where cause = '{cause}'");
    world.sql(format!("set local postroom.actor = 'test'; set local postroom.channel = 'cli'; {discard}")).await?;
    settle(world).await
}

async fn last_alert(world: &World) -> Result<serde_json::Value> {
    Ok(world.value("select payload from postroom.event order by id desc limit 1").await?)
}

#[tokio::test]
async fn a_deploy_that_fails_in_several_queues_and_ways_gives_one_alert_and_one_more_when_all_is_over() -> Result<()> {
    let world = World::new().await?;
    target(&world, "chat", &IncidentType::ALL).await?;
    kill(&world, "billing", "no ledger", "acme,globex").await?;
    let first = the_open_one(&world).await?;
    world.admin().acknowledge_incident(first.id, first.version, None).await?;
    kill(&world, "billing", "no rate", "acme").await?;
    kill(&world, "mail", "no template", "acme,initech").await?;
    world.sql("select postroom.accept('hooli', 's', 'crashes', 'm', 't', '1')").await?;
    world.sql("update postroom.work set due_at = now() - interval '2 minutes' where queue = 'crashes'").await?;
    settle(&world).await?;

    assert_eq!((open(&world).await?.len(), world.admin().related_incidents(None, first.id).await?.len()), (4, 3));
    let of_globex = world.admin_with("v", postroom::admin::Role::Viewer, &["globex"]);
    assert!(of_globex.related_incidents(None, first.id).await?.is_empty());
    world.sql("select postroom.complete(id, lease) from postroom.claim('crashes')").await?;
    discard_dead(&world, "no ledger").await?;
    discard_dead(&world, "no rate").await?;
    assert_eq!(alerts(&world).await?, ["alert:chat incident.opened"]);

    discard_dead(&world, "no template").await?;

    assert_eq!(alerts(&world).await?, ["alert:chat incident.opened", "alert:chat incident.resolved"]);
    let last = last_alert(&world).await?;
    assert_eq!((last["id"].as_str(), last["state"].as_str()), (Some(&*first.id.to_string()), Some("resolved")));
    assert_eq!([&last["tenant_count"], &last["message_count"], &last["related_count"]], [4, 6, 3]);
    Ok(())
}

#[tokio::test]
async fn trouble_that_begins_later_or_during_a_snooze_gets_its_own_alert() -> Result<()> {
    for change in ["opened_at = now() - interval '6 minutes'", "snoozed_until = now() + interval '1 hour'"] {
        let world = World::new().await?;
        target(&world, "chat", &IncidentType::ALL).await?;
        kill(&world, "billing", "no ledger", "acme").await?;
        world.sql(format!("update postroom.incident set {change}")).await?;

        kill(&world, "mail", "no template", "acme").await?;

        assert_eq!(alerts(&world).await?, ["alert:chat incident.opened"; 2], "{change}");
        assert_eq!(last_alert(&world).await?["consumer"], "mail");
    }
    Ok(())
}

#[tokio::test]
async fn a_target_that_takes_only_a_later_incident_of_a_group_is_told_of_that_one() -> Result<()> {
    let world = World::new().await?;
    target(&world, "platform", &[IncidentType::NoWorker]).await?;
    kill(&world, "billing", "no ledger", "acme").await?;
    world.sql("select postroom.accept('acme', 's', 'crashes', 'm', 't', '1')").await?;
    world.sql("update postroom.work set due_at = now() - interval '2 minutes'").await?;
    settle(&world).await?;
    world.sql("select postroom.complete(id, lease) from postroom.claim('crashes')").await?;
    settle(&world).await?;

    assert_eq!(alerts(&world).await?, ["alert:platform incident.opened", "alert:platform incident.resolved"]);
    assert_eq!(last_alert(&world).await?["type"], "no_worker");
    Ok(())
}
