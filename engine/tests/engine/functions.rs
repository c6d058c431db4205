//! Consumers written as PostgreSQL functions.

use chrono::TimeDelta;
use postroom::{Consumer, Envelope, State, Tx};

use crate::kit::*;

#[tokio::test]
async fn a_function_runs_in_the_completing_transaction_and_chooses_how_it_fails() -> Result<()> {
    let world = World::new().await?;
    world
        .sql(
            r#"create schema app;
            create function app."Record"(m postroom.message) returns void language plpgsql as $$
            begin
                insert into effects (tenant, message_id, receipt)
                values (postroom.current_tenant(), m.message_id || convert_from(m.body, 'UTF8') || m.attempt, m.id);
                perform postroom.emit(m.tenant, 'order', m.message_id, 'shipped', '{}');
                case m.message_id
                    when 'raise' then raise 'order 7 is locked';
                    when 'give up' then perform postroom.give_up('no such order');
                    when 'later' then perform postroom.retry_after('2 hours', 'the bank sleeps');
                    else null;
                end case;
            end $$"#,
        )
        .await?;
    let mut ids = Vec::new();
    for how in ["good", "raise", "give up", "later"] {
        ids.push(world.accept("acme", how).await?);
    }

    let policy = postroom::Policy { first_backoff: std::time::Duration::from_secs(600), ..Default::default() };
    world.worker(Consumer::function("billing", r#"app."Record""#).policy(policy)).run_once().await?;

    let mut found = Vec::new();
    for id in &ids {
        let summary = world.get(*id).await?;
        found.push((summary.state, summary.cause.unwrap_or_default()));
    }
    let expected = [
        (State::Completed, ""),
        (State::Retryable, "order # is locked"),
        (State::Dead, "no such order"),
        (State::Retryable, "the bank sleeps"),
    ];
    assert_eq!(found, expected.map(|(state, cause)| (state, cause.to_owned())));
    let later = world.get(ids[3]).await?;
    assert_eq!(later.due_at, Some(later.changed_at + TimeDelta::hours(2)));
    assert_eq!(world.effects().await?, ["good{}1"]);
    assert_eq!(world.count("effects where tenant = 'acme'").await?, 1);
    assert_eq!(world.probe("acme").events().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_function_name_is_looked_up_and_never_run_as_sql() -> Result<()> {
    let world = World::new().await?;
    for name in ["app.missing", "now", "pg_sleep(1); drop table effects; --", ""] {
        assert_says(refusal(world.worker(Consumer::function("billing", name)).start().await), "function");
    }
    assert_eq!(world.count("effects").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_function_beside_another_handler_is_refused() -> Result<()> {
    let world = World::new().await?;
    let both = Consumer::function("billing", "app.record").on_any(async |_: &mut Tx, _: Envelope| Ok(()));

    assert_says(refusal(world.worker(both).start().await), "app.record handles everything");
    Ok(())
}

#[tokio::test]
async fn a_function_gets_every_field_also_after_the_tables_and_the_type_have_grown() -> Result<()> {
    let world = World::new().await?;
    world
        .sql(
            "create table seen (fields jsonb);
             create function keep(m postroom.message) returns void language plpgsql as $$
             begin
                 insert into seen values (to_jsonb(m) - '{id,message_id,created_at,due_at,lease}'::text[]);
                 perform postroom.emit(null, 'order', '7', 'shipped', '{}', destination => 'cdc');
             end $$",
        )
        .await?;
    // One connection, so that the second round meets the plans of the first.
    let postroom = world.with_connections(1).await?;
    let accept = "select postroom.accept('acme', 'shop', 'billing', gen_random_uuid()::text, 'paid', body => '\\x00ff',
                      ordering_key => 'k', correlation_id => 'c\"1', headers => '{\"a\": \"b\"}') from generate_series(1, 8)";
    let grow = "alter type postroom.message add attribute later text; alter table postroom.work add later text;
                alter table postroom.key_head add later text; alter table postroom.ordering add later text;
                alter table postroom.attempt add later text; alter table postroom.worker add later text;
                alter table postroom.queue add later text; alter table postroom.turn add later text";
    let by_sql = "select postroom.fail(id, lease, 'no', retry_after => '0') from postroom.claim('billing')";

    for change in ["", grow] {
        world.sql(format!("{change}; {accept}")).await?;
        sqlx::query(by_sql).fetch_one(postroom.pool()).await?;
        assert_eq!(postroom.worker().consumer(Consumer::function("billing", "keep")).run_once().await?, 8);
    }

    let expected = serde_json::json!({
        "tenant": "acme", "queue": "billing", "source": "shop", "event_type": "paid", "schema_version": 1, "attempt": 1,
        "body": "\\x00ff", "content_type": "application/octet-stream", "ordering_key": "k", "correlation_id": "c\"1",
        "headers": {"a": "b"},
    });
    let distinct = "select distinct jsonb_strip_nulls(fields) from seen where fields ->> 'attempt' = '1'";
    assert_eq!(world.column::<serde_json::Value>(distinct).await?, [expected]);
    assert_eq!(world.count("postroom.event where correlation_id = 'c\"1'").await?, 16);
    Ok(())
}
