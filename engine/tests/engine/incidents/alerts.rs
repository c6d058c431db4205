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
