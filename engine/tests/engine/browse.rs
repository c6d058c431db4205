//! Lists, search, counts and charts.

use std::collections::HashSet;

use chrono::{TimeDelta, Utc};
use postroom::admin::{Filter, Paging, PayloadSearch, Role, TenantQuery, Waiting, Window};
use postroom::{Kind, State};

use crate::kit::*;

#[tokio::test]
async fn paging_while_rows_arrive_and_change_state_skips_and_repeats_nothing() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme"], 60).await?;
    world.kill_all().await?;
    // Ids that differ only in their random part.
    world
        .sql(
            "with e as (
                 insert into postroom.envelope (id, created_at, schema_version, size, tenant, kind, queue, source, message_id, event_type, content_type, body)
                 select postroom.new_id(now()), now(), 1, 1, 'acme', 'receipt', 'c' || n % 3, 's', n, 't', 'application/json', '1'
                 from generate_series(1, 60) n
                 returning *
             )
             select postroom.enqueue(row(e.*)::postroom.envelope, 1, null), postroom.recount(tenant, kind, queue, null, 'PENDING') from e",
        )
        .await?;
    let expected: Vec<postroom::Id> = world.column("select id from postroom.envelope order by id desc").await?;

    let (mut seen, mut paging) = (Vec::new(), Paging { limit: 7, cursor: None });
    loop {
        let page = world.tenant("acme").list(&Filter::new(Kind::Receipt), paging).await?;
        seen.extend(page.items.iter().map(|summary| summary.id));
        world.accept("acme", &format!("new{}", seen.len())).await?;
        world.sql("select postroom.complete(id, lease) from postroom.claim('c1', 2)").await?;
        let Some(next) = page.next else { break };
        paging.cursor = Some(next);
    }

    assert_eq!(seen, expected);
    assert_eq!(world.tenant("acme").count_newer(&Filter::new(Kind::Receipt), expected[0]).await?, 18);
    assert_eq!(
        field_of(world.tenant("acme").list(&Filter::new(Kind::Receipt), Paging { limit: 201, cursor: None }).await),
        "limit"
    );
    Ok(())
}

#[tokio::test]
async fn each_filter_narrows_a_list_in_one_tenant_and_across_them() -> Result<()> {
    let world = World::new().await?;
    world.completed("acme", "done").await?;
    let dead = world.dead("acme", "dead").await?;
    world.dead("globex", "elsewhere").await?;
    world.accept_keyed("keyed", "k").await?;
    world.postroom.accept(receipt_of("shop", "shipping", "paid")?).await?;
    world.emit(event!("7").tenant("acme").idempotency_key("event").build()?).await?;
    let all = Filter::new(Kind::Receipt);

    for (filter, expected) in [
        (all.clone(), "m1 keyed dead done"),
        (Filter::new(Kind::Event), "event"),
        (Filter { state: Some(State::Pending), ..all.clone() }, "m1 keyed"),
        (Filter { queue: Some("shipping".into()), ..all.clone() }, "m1"),
        (Filter { queue: Some("shiping".into()), ..all.clone() }, ""),
        (Filter { message_id: Some("done".into()), ..all.clone() }, "done"),
        (Filter { message_id: Some("done".into()), state: Some(State::Dead), ..all.clone() }, ""),
        (Filter { ordering_key: Some("k".into()), ..all.clone() }, "keyed"),
        (Filter { cause: dead.cause.clone(), ..all.clone() }, "dead"),
    ] {
        let in_one = world.tenant("acme").list(&filter, Paging::default()).await?.items;
        let across = world.admin_with("auditor", Role::Viewer, &["acme"]).list(&filter, Paging::default()).await?.items;
        for items in [in_one, across] {
            assert_eq!(
                items.into_iter().filter_map(|item| item.message_id).collect::<Vec<_>>().join(" "),
                expected,
                "{filter:?}"
            );
        }
    }
    assert_eq!(
        world.admin().list(&Filter { state: Some(State::Dead), ..all }, Paging::default()).await?.items.len(),
        2
    );
    Ok(())
}

#[tokio::test]
async fn a_list_across_tenants_is_whole_whether_its_rows_are_recent_or_buried() -> Result<()> {
    let world = World::new().await?;
    world
        .sql(
            "select postroom.accept('t' || n % 7, 's', case when n % 400 = 0 then 'rare' else 'usual' end, n::text, 't', '1')
             from generate_series(1, 2400) n;
             select postroom.fail(id, lease, 'no', true, cause => 'cause ' || (message_id::int % 300 = 0))
             from unnest('{usual,usual,rare}'::text[]) q, postroom.claim(q, 1000)",
        )
        .await?;
    assert!(world.count("postroom.outcome").await? > 1000);

    let all = Filter::new(Kind::Receipt);
    let dead = Filter { state: Some(State::Dead), ..all.clone() };
    for (filter, condition) in [
        (all.clone(), "true"),
        (Filter { queue: Some("rare".into()), ..all }, "queue = 'rare'"),
        (dead.clone(), "state = 'DEAD'"),
        (Filter { queue: Some("rare".into()), ..dead.clone() }, "state = 'DEAD' and queue = 'rare'"),
        (Filter { cause: Some("cause true".into()), ..dead }, "state = 'DEAD' and cause = 'cause true'"),
    ] {
        let expected: Vec<postroom::Id> =
            world.column(format!("select id from postroom.summary where {condition} order by id desc")).await?;
        let (mut seen, mut paging) = (Vec::new(), Paging { limit: 200, cursor: None });
        loop {
            let page = world.admin().list(&filter, paging).await?;
            seen.extend(page.items.iter().map(|summary| summary.id));
            let Some(next) = page.next else { break };
            paging.cursor = Some(next);
        }
        assert!(expected.len() > 3 && seen == expected, "{condition}");
        assert_eq!(world.admin().count_newer(&filter, expected[3]).await?, 3, "{condition}");
    }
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
async fn search_finds_any_kind_of_id_in_the_tenants_that_one_may_see() -> Result<()> {
    let world = World::new().await?;
    let id = world
        .postroom
        .accept(receipt!("acme", "evt_1").correlation_id("checkout").ordering_key("cart").build()?)
        .await?
        .id;
    world.accept("globex", "evt_1").await?;
    let viewer = world.admin_with("auditor", Role::Viewer, &["acme"]);

    for text in ["evt_1", " evt_1\n", "checkout", "cart", &id.to_string().to_uppercase()] {
        assert_eq!(viewer.search(text).await?.items.iter().map(|item| item.id).collect::<Vec<_>>(), [id], "{text}");
    }
    assert_eq!(world.admin().search("evt_1").await?.items.len(), 2);
    let nothing = viewer.search("evt_%").await?;
    assert!(nothing.items.is_empty() && nothing.records_since.is_some());
    Ok(())
}

#[tokio::test]
async fn a_payload_search_says_how_far_it_got_and_goes_on_from_there() -> Result<()> {
    let world = World::new().await?;
    world.completed("acme", "purged").await?;
    world
        .sql(
            "select postroom.purge('0');
             select postroom.accept(t, 's', 'c', n::text, 't', to_json(case when n % 10 = 0 then '50%_needle' else 'hay' end))
             from generate_series(1, 700) n, unnest('{acme,globex}'::text[]) t",
        )
        .await?;
    let (since, until) = (Utc::now() - TimeDelta::hours(1), Utc::now() + TimeDelta::hours(1));
    let mut search = PayloadSearch { kind: Kind::Receipt, text: "%_needle".into(), since, until, cursor: None };

    let (mut matches, mut examined, mut purged, mut calls) = (HashSet::new(), 0, 0, 0);
    loop {
        let found = world.tenant("acme").search_payloads(&search).await?;
        matches.extend(found.items.iter().map(|item| item.id));
        (examined, purged, calls) = (examined + found.examined, purged + found.purged, calls + 1);
        assert_eq!(found.reached == since, found.next.is_none());
        search.cursor = found.next;
        if found.next.is_none() {
            break;
        }
    }

    assert_eq!((matches.len(), examined, purged), (70, 700, 1));
    assert!(calls >= 2);
    assert_eq!(world.count("postroom.audit where action = 'search_payloads'").await?, calls);
    Ok(())
}

#[tokio::test]
async fn tenants_are_ranked_by_their_oldest_due_message_and_failures_grouped_by_cause() -> Result<()> {
    let world = World::new().await?;
    world.completed("calm", "m0").await?;
    world.accept_many(&["acme", "globex"], 5).await?;
    world.kill_all().await?;
    world.accept("waited longest", "m6").await?;
    world.accept("acme", "m7").await?;
    world.tenant("calm").pause(None, "holiday", None).await?;

    let tenants = world.admin().tenants(&TenantQuery::default()).await?;
    let names: Vec<_> = tenants.items.iter().map(|row| (row.tenant.as_str(), row.paused)).collect();
    assert_eq!(names, [("waited longest", false), ("acme", false), ("globex", false), ("calm", true)]);
    assert_eq!((tenants.total, tenants.counts.dead, tenants.dead_tenants, tenants.counts.backlog()), (4, 5, 2, 2));
    assert_eq!((tenants.items[1].accepted.len(), tenants.items[1].accepted.iter().sum::<i64>()), (30, 3));
    let narrowed =
        world.admin().tenants(&TenantQuery { contains: Some("GLO".into()), ..TenantQuery::default() }).await?;
    assert_eq!((narrowed.total, narrowed.items.len()), (1, 1));

    let groups = world.admin().failures(None).await?;
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!((&*group.cause, group.count, group.tenant_count), ("card … was declined with code #", 5, 2));
    assert_eq!((&group.builds[..], Some(group.first_seen)), (&["bad-build".to_owned()][..], tenants.dead_since));
    assert_eq!(world.admin().failures(Some(&tenant("acme"))).await?[0].count, 2);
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

#[tokio::test]
async fn a_waiting_message_says_why() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    assert_eq!(world.get(id).await?.waiting, Some(Waiting::NoWorker));

    world.sql("select postroom.register('billing', 'w')").await?;
    assert_eq!(world.get(id).await?.waiting, Some(Waiting::Turn));

    world.sql("select postroom.fail(id, lease, 'no', retry_after => '1 hour') from postroom.claim('billing')").await?;
    let retrying = world.get(id).await?;
    assert_eq!(retrying.waiting, Some(Waiting::Backoff { until: retrying.due_at.unwrap() }));
    assert_says(retrying.waiting.unwrap().to_string(), "Backing off after a failure, until 2");
    Ok(())
}
