//! Finding a message by an id or by its payload.

use std::collections::HashSet;

use chrono::{TimeDelta, Utc};
use postroom::Kind;
use postroom::admin::{PayloadSearch, Role};

use crate::kit::*;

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
    let mut search = PayloadSearch::new(Kind::Receipt, "%_needle", since, until);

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
