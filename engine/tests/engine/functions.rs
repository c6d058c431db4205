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
