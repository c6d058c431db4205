//! Work that is failing or stuck, long before any of it is DEAD.

use postroom::admin::{
    Admin, CauseQuery, Channel, Failures, Grant, Principal, Role, Scope, Standing, TenantQuery, Window,
};
use postroom::{Error, Kind, Queue};

use crate::kit::*;

/// Fails everything that is due, with a long backoff.
async fn fail_due(world: &World, error: &str) -> Result<()> {
    let fail = format!(
        "select postroom.fail(id, lease, {error}, retry_after => '1 hour') from postroom.claim('billing', 1000)"
    );
    while !world.column::<String>(&fail).await?.is_empty() {}
    Ok(())
}

async fn standing(world: &World) -> Result<Standing> {
    Ok(world.tenant("acme").counts().await?[0].standing)
}

async fn ranking(admin: &Admin) -> Result<Vec<String>> {
    Ok(admin.tenants(&TenantQuery::default()).await?.items.iter().map(|row| row.tenant.to_string()).collect())
}

#[tokio::test]
async fn a_message_is_failing_and_waits_from_its_first_attempt_until_it_completes() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let due = world.get(id).await?.due_at;
    assert_eq!((standing(&world).await?.failing, standing(&world).await?.waiting_since), (0, due));

    fail_due(&world, "'no bank'").await?;
    let failed = world.get(id).await?;
    let expected = (1, Some(failed.changed_at), due);
    let seen = async || standing(&world).await.map(|it| (it.failing, it.failing_since, it.waiting_since));
    assert_eq!((seen().await?, world.tenant("acme").counts().await?[0].oldest_due), (expected, None));

    world.tenant("acme").requeue(id, failed.version, None).await?;
    world.sql("select postroom.claim('billing')").await?;
    assert_eq!(
        (seen().await?, world.admin().failures(None).await?[0].failing),
        (expected, 1),
        "during the next attempt"
    );

    world.sql("select postroom.complete(id, lease) from postroom.work").await?;
    assert_eq!(standing(&world).await?, Standing::default());
    assert!(world.admin().failures(None).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_cause_is_first_seen_at_the_first_failure_and_not_at_the_death() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    fail_due(&world, "'no bank'").await?;
    let first = world.get(id).await?.changed_at;
    let listed = Failures::from(world.admin().failures(None).await?);
    assert_eq!((listed.items.len(), listed.retrying.len()), (0, 1));

    for _ in 0..2 {
        world.tenant("acme").requeue(id, world.get(id).await?.version, None).await?;
        world.kill_all().await?;
        let group = world.admin().failures(None).await?.remove(0);
        assert_eq!((group.count, group.first_seen, group.last_seen), (1, first, world.get(id).await?.changed_at));
    }
    Ok(())
}

#[tokio::test]
async fn time_behind_a_key_is_waiting_and_time_before_not_before_is_not() -> Result<()> {
    let world = World::new().await?;
    world
        .sql("select postroom.accept('acme', 's', 'billing', 'later', 't', '1', not_before => now() + '1 day')")
        .await?;
    assert_eq!(standing(&world).await?.waiting_since, None);

    let head = world.accept_keyed("head", "k").await?;
    let behind = world.accept_keyed("behind", "k").await?;
    world.kill_all().await?;
    world.sql("update postroom.work set due_at = due_at - interval '5 minutes' where place is not null").await?;
    let due = world.get(behind).await?.due_at;
    assert_eq!((standing(&world).await?.waiting_since, standing(&world).await?.late), (due, true));

    world.tenant("acme").discard(head, world.get(head).await?.version, "gone").await?;
    assert_eq!(standing(&world).await?.waiting_since, due, "as the head");
    world.sql("select postroom.claim('billing')").await?;
    assert_eq!(standing(&world).await?.waiting_since, due, "while it runs");
    Ok(())
}

#[tokio::test]
async fn tenants_are_ranked_by_need_and_a_pause_hides_no_other_queues_wait() -> Result<()> {
    let world = World::new().await?;
    world.completed("idle", "m1").await?;
    world.dead("dead", "m1").await?;
    world.accept("retrying", "m1").await?;
    fail_due(&world, "'no bank'").await?;
    world
        .sql(
            "select postroom.accept(t, 's', q, 'm', 't', '1') from (values ('late', 'mail'), ('late', 'fax'), ('paused', 'fax')) v (t, q);
             update postroom.work set due_at = due_at - interval '5 minutes' where queue <> 'billing'",
        )
        .await?;
    world.admin().pause_queue(&Queue::new(Kind::Receipt, "fax")?, "no paper", None).await?;
    world.accept("busy", "m1").await?;

    assert_eq!(ranking(&world.admin()).await?, ["late", "retrying", "dead", "paused", "busy", "idle"]);
    let tenants = world.admin().tenants(&TenantQuery::default()).await?;
    assert_eq!((tenants.standing.failing, tenants.failing_tenants, tenants.late_tenants), (2, 2, 1));
    assert!(tenants.items[0].paused_with_all && !tenants.items[1].paused_with_all);
    Ok(())
}

#[tokio::test]
async fn a_cause_lists_every_tenant_and_shows_its_error_only_to_an_operator() -> Result<()> {
    let world = World::new().await?;
    flood(&world, "'t' || n % 210", 420).await?;
    fail_due(&world, r"'HTTP 503 for ' || tenant || E'\nat line 2'").await?;
    let query = CauseQuery::new(Kind::Receipt, "HTTP 503 for #");

    let report = world.admin().cause(&query).await?;
    let rest = world.admin().cause(&query.clone().offset(200)).await?;
    assert_eq!((report.group.tenant_count, report.tenants.len(), rest.tenants.len()), (210, 200, 10));
    assert_eq!((report.window, report.trend.iter().map(|step| step.count).sum::<i64>()), (Window::Hour, 420));
    assert_eq!((report.builds.len(), report.builds[0].failing), (1, 420));
    let example = report.example.unwrap();
    assert_eq!(example.error, format!("HTTP 503 for {}\nat line 2", example.tenant));

    let viewer = world.admin_with("auditor", Role::Viewer, &["t1"]);
    assert!(matches!(viewer.cause(&query).await, Err(Error::NotFound)));
    let public = viewer.cause(&CauseQuery::new(Kind::Receipt, "HTTP 503")).await?;
    assert_eq!((public.example.is_none(), public.tenants.len(), public.group.operable), (true, 1, 0));
    Ok(())
}

#[tokio::test]
async fn with_mixed_grants_a_group_says_how_much_of_it_can_be_acted_on() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme", "globex"], 4).await?;
    fail_due(&world, "'the bank of ' || tenant, cause => 'no bank'").await?;
    let grants = [("acme", Role::Operator), ("globex", Role::Viewer)];
    let grants = grants.map(|(name, role)| Grant { scope: Scope::Tenant(tenant(name)), role });
    let mixed = world.postroom.admin(Principal::new("mixed", Channel::Console, grants.into()));

    let report = mixed.cause(&CauseQuery::new(Kind::Receipt, "no bank")).await?;

    assert_eq!((report.group.failing, report.group.operable, report.group.operable_tenants), (4, 2, 1));
    assert_eq!(report.example.unwrap().error, "the bank of acme");
    Ok(())
}

#[tokio::test]
async fn the_counts_by_cause_follow_every_move_and_keep_no_cause_that_has_gone() -> Result<()> {
    let world = World::new().await?;
    let acme = world.tenant("acme");
    let mut ids = Vec::new();
    for name in ["completes", "changes", "discarded", "dies"] {
        ids.push(world.accept("acme", name).await?);
    }
    let groups = async || -> Result<Vec<String>> {
        let mut seen = Vec::new();
        // Unfolded, folded in part, and folded.
        for fold in ["select 1", "select postroom.fold_counts(1)", "select postroom.fold_counts()"] {
            world.sql(fold).await?;
            world.assert_counts_are_exact().await?;
            let mut lines = Vec::new();
            for group in world.admin().failures(None).await? {
                let report = world.admin().cause(&CauseQuery::new(Kind::Receipt, &group.cause)).await?;
                assert_eq!(report.trend.iter().map(|step| step.count).sum::<i64>(), group.failing);
                assert!(report.example.is_some());
                lines.push(format!("{}: {}, {} DEAD", group.cause, group.failing, group.count));
            }
            seen.push(lines);
        }
        assert!(seen.iter().all(|lines| *lines == seen[0]), "{seen:?}");
        Ok(seen.remove(0))
    };
    let retry = async |index: usize, ending: &str| -> Result<()> {
        acme.requeue(ids[index], world.get(ids[index]).await?.version, None).await?;
        Ok(world.sql(format!("select postroom.{ending} from postroom.claim('billing')")).await?)
    };
    fail_due(&world, "'no bank'").await?;
    assert_eq!(groups().await?, ["no bank: 4, 0 DEAD"]);

    retry(0, "complete(id, lease)").await?;
    retry(1, "fail(id, lease, 'no ledger', retry_after => '1 hour')").await?;
    acme.discard(ids[2], world.get(ids[2]).await?.version, "junk").await?;
    retry(3, "fail(id, lease, 'no bank', permanent => true)").await?;
    assert_eq!(groups().await?, ["no bank: 1, 1 DEAD", "no ledger: 1, 0 DEAD"]);

    for index in [1, 3] {
        acme.requeue(ids[index], world.get(ids[index]).await?.version, None).await?;
    }
    world.work().await?;
    assert_eq!((groups().await?.len(), world.count("postroom.failure_total").await?), (0, 0));
    Ok(())
}
