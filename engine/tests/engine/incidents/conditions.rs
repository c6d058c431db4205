use postroom::Kind;
use postroom::admin::{IncidentState, IncidentType, RunAction, RunRequest};

use super::*;

async fn age_backlog(world: &World, by: &str) -> Result<()> {
    Ok(world.sql(format!("update postroom.work set due_at = due_at - interval '{by}'")).await?)
}

async fn assert_resolves(world: &World, id: postroom::Id) -> Result<()> {
    settle(world).await?;
    assert_eq!(world.admin().incident(None, id).await?.state, IncidentState::Resolved);
    Ok(())
}

#[tokio::test]
async fn late_tenants_share_an_incident_which_leaves_out_a_paused_one_and_ends_with_the_backlog() -> Result<()> {
    let world = World::new().await?;
    world.sql("select postroom.register('billing', 'w')").await?;
    world.accept_many(&["acme", "globex", "paused"], 6).await?;
    world.tenant("paused").pause(None, "moving", None).await?;
    age_backlog(&world, "4 minutes").await?;
    settle(&world).await?;
    assert!(open(&world).await?.is_empty());

    age_backlog(&world, "2 minutes").await?;
    settle(&world).await?;

    let incident = the_open_one(&world).await?;
    assert_eq!((incident.r#type, incident.tenant_count, incident.message_count), (IncidentType::Late, 2, 4));
    world.work().await?;
    assert_resolves(&world, incident.id).await
}

#[tokio::test]
async fn a_wait_behind_an_ordering_key_is_late_unless_a_failing_head_explains_it() -> Result<()> {
    for (head_is_dead, expected) in [(false, IncidentType::Late), (true, IncidentType::Failing)] {
        let world = World::new().await?;
        world.sql("select postroom.register('billing', 'w')").await?;
        world.accept_keyed("head", "k").await?;
        world.accept_keyed("behind", "k").await?;
        if head_is_dead {
            world.kill_all().await?;
            review(&world).await?;
            world.sql("update postroom.incident set failed_at = now() - interval '10 minutes'").await?;
        }

        world.sql("update postroom.work set due_at = now() - interval '10 minutes' where place is not null").await?;
        settle(&world).await?;

        assert_eq!(the_open_one(&world).await?.r#type, expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_queue_with_no_worker_opens_one_unless_the_worker_only_restarts() -> Result<()> {
    let world = World::new().await?;
    let (start, stop) = ("select postroom.register('billing', 'w')", "select postroom.deregister('w')");
    world.accept("acme", "m1").await?;
    age_backlog(&world, "2 minutes").await?;
    for change in [start, stop, start] {
        world.sql(change).await?;
        review(&world).await?;
    }
    assert_eq!(world.count("postroom.incident").await?, 0);

    world.sql(stop).await?;
    settle(&world).await?;

    let incident = the_open_one(&world).await?;
    assert_eq!((incident.r#type, incident.queue.as_deref()), (IncidentType::NoWorker, Some("billing")));
    world.sql(start).await?;
    assert_resolves(&world, incident.id).await
}

#[tokio::test]
async fn consumers_that_a_sender_made_up_share_one_incident() -> Result<()> {
    let world = World::new().await?;
    world.sql("select postroom.accept('acme', 's', 'typo' || n, 'm', 't', '1') from generate_series(1, 20) n").await?;
    age_backlog(&world, "2 minutes").await?;

    settle(&world).await?;

    let incident = the_open_one(&world).await?;
    assert_eq!((incident.queue, incident.message_count), (None, 20));
    Ok(())
}

#[tokio::test]
async fn a_backlog_that_hovers_at_its_cap_is_one_incident() -> Result<()> {
    let world = World::new().await?;
    world.tenant("acme").set_backlog_cap(Some(20)).await?;
    world.accept_many(&["acme"], 20).await?;
    review(&world).await?;

    world.sql("select postroom.complete(id, lease) from postroom.claim('billing')").await?;
    settle(&world).await?;

    let incident = the_open_one(&world).await?;
    assert_eq!((incident.r#type, incident.message_count, incident.remaining), (IncidentType::BacklogFull, 20, 19));
    world.work().await?;
    assert_resolves(&world, incident.id).await
}

#[tokio::test]
async fn unrouted_deliveries_and_repeated_refusals_open_one_each_and_a_stray_refusal_none() -> Result<()> {
    let world = World::new().await?;
    let arrivals = r#"select postroom.count_refusals('{github,stripe}', '{bad_signature,unsigned}', '{10,1}'), postroom.set_aside(
        '{"source": "apps", "reason": "no_tenant", "detail": "", "schema_version": 1, "consumers": [], "event_type": "t", "content_type": "t"}',
        '{}', null
    )"#;
    world.sql(arrivals).await?;

    review(&world).await?;

    let opened = open(&world).await?;
    let mut titles: Vec<_> = opened.iter().map(|incident| incident.title.as_str()).collect();
    titles.sort_unstable();
    assert_eq!(titles, ["Deliveries from apps are unrouted", "Deliveries from github are refused"]);
    world.admin().discard_unrouted(world.value("select id from postroom.unrouted").await?, "junk").await?;
    world.sql("update postroom.refusal set last_at = last_at - interval '20 minutes'").await?;
    settle(&world).await?;
    assert!(open(&world).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_run_that_stopped_itself_is_an_incident_until_it_is_cancelled() -> Result<()> {
    let world = World::new().await?;
    let admin = world.admin();
    world.dead("acme", "m1").await?;
    let run = admin.preview_run(&RunRequest::new(RunAction::Requeue, Kind::Receipt)).await?.id;
    admin.start_run(run, "hoping").await?;
    world.sql(format!("select postroom.stop_run('{run}', 'it failed again')")).await?;

    review(&world).await?;

    let incident = open(&world).await?.remove(0);
    assert_eq!((incident.r#type, incident.run), (IncidentType::RunStopped, Some(run)));
    admin.cancel_run(run).await?;
    assert_resolves(&world, incident.id).await
}

async fn lost_brokers(world: &World) -> Result<Option<String>> {
    let checks = world.admin().health().await?.checks;
    let check = checks.into_iter().find(|check| check.name == "Every broker can be reached").unwrap();
    Ok((!check.passed).then_some(check.finding))
}

#[tokio::test]
async fn a_source_that_no_replica_can_connect_opens_one_incident_until_any_replica_can() -> Result<()> {
    let world = World::new().await?;
    let (source, replicas) = ("orders".parse()?, [world.postroom.ingress(), world.other_process().await?.ingress()]);
    for replica in &replicas {
        replica.report_broker(&source, Some("connection refused")).await?;
    }
    settle(&world).await?;
    assert_eq!((open(&world).await?.len(), lost_brokers(&world).await?), (0, None), "for a moment");

    world.sql("update postroom.broker_outage set since = since - interval '30 seconds'").await?;
    replicas[0].report_broker(&source, Some("connection refused")).await?;
    settle(&world).await?;
    let incident = the_open_one(&world).await?;
    assert_eq!((incident.r#type, incident.source.as_deref()), (IncidentType::BrokerLost, Some("orders")));
    assert_says(lost_brokers(&world).await?.unwrap(), "the source orders (connection refused)");

    replicas[1].report_broker(&source, None).await?;
    replicas[0].report_broker(&source, Some("connection refused")).await?;
    assert_eq!(lost_brokers(&world).await?, None);
    assert_resolves(&world, incident.id).await
}
