//! Tenants, failures by cause, and charts.

use postroom::admin::{TenantQuery, Window};

use crate::kit::*;

#[tokio::test]
async fn tenants_are_counted_and_failures_grouped_by_cause() -> Result<()> {
    let world = World::new().await?;
    world.completed("calm", "m0").await?;
    world.accept_many(&["acme", "globex"], 5).await?;
    world.kill_all().await?;
    world.accept("waited longest", "m6").await?;
    world.accept("acme", "m7").await?;
    world.tenant("calm").pause(None, "holiday", None).await?;

    let tenants = world.admin().tenants(&TenantQuery::default()).await?;
    let names: Vec<_> = tenants.items.iter().map(|row| (row.tenant.as_str(), row.paused)).collect();
    assert_eq!(names, [("globex", false), ("acme", false), ("waited longest", false), ("calm", true)]);
    assert_eq!((tenants.total, tenants.counts.dead, tenants.dead_tenants, tenants.counts.backlog()), (4, 5, 2, 2));
    assert_eq!((tenants.items[1].accepted.len(), tenants.items[1].accepted.iter().sum::<i64>()), (30, 3));
    let narrowed = world.admin().tenants(&TenantQuery::default().contains("GLO".to_owned())).await?;
    assert_eq!((narrowed.total, narrowed.items.len()), (1, 1));

    let groups = world.admin().failures(None).await?;
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!((&*group.cause, group.count, group.tenant_count), ("card … was declined with code #", 5, 2));
    assert_eq!((&group.builds[..], Some(group.first_seen)), (&["bad-build".to_owned()][..], tenants.dead_since));
    assert_eq!(world.admin().failures(Some(&tenant("acme"))).await?[0].count, 2);
    Ok(())
}

#[tokio::test]
async fn the_dead_date_from_the_first_death_even_if_an_older_message_died_later() -> Result<()> {
    let world = World::new().await?;
    let older = world.dead("acme", "older").await?;
    let younger = world.dead("acme", "younger").await?;
    world.tenant("acme").requeue(older.id, older.version, None).await?;
    world.kill_all().await?;

    assert_eq!(world.admin().tenants(&TenantQuery::default()).await?.dead_since, Some(younger.changed_at));
    Ok(())
}

#[tokio::test]
async fn history_has_every_step_and_includes_what_is_not_folded_yet() -> Result<()> {
    let world = World::new().await?;
    world.completed("acme", "done").await?;
    world.dead("acme", "dead").await?;
    world.accept("acme", "unfolded").await?;

    for (window, steps) in [(Window::Hour, 60), (Window::Day, 96), (Window::Week, 168)] {
        let series = world.tenant("acme").history(window).await?;
        let sums = series[0]
            .points
            .iter()
            .fold((0, 0, 0), |sum, p| (sum.0 + p.accepted, sum.1 + p.completed, sum.2 + p.failed));
        assert_eq!((series.len(), series[0].points.len(), sums), (1, steps, (3, 1, 1)));
    }
    Ok(())
}
