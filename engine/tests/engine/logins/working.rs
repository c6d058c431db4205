//! Programs run under a narrow login as they do under the server's.

use std::time::Duration;

use postroom::admin::{RehearsalOutcome, Rights};
use postroom::testing::Probe;
use postroom::{Consumer, Envelope, Failure, Outcome, Postroom, Relay, Retention, State, Tx};

use super::{handler_role, narrow, run};
use crate::kit::*;

async fn record_and_emit(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    if message.message_id.as_str() == "flaky" && message.attempt == 1 {
        return Err(Failure::retry("not yet"));
    }
    postroom::emit(tx, event!(message.message_id.as_str()).build()?).await?;
    record(tx, message).await
}

#[tokio::test]
async fn a_rust_program_accepts_handles_emits_and_relays() -> Result<()> {
    let world = World::new().await?;
    let shop =
        narrow(&world, "shop", Rights::default().accept("shop").consume("billing").relay("default").emit()).await?;
    let mut ids = vec![shop.accept(receipt!("acme", "flaky").ordering_key("k").build()?).await?.id];
    let batch = (0..20).map(|n| receipt!("acme", format!("m{n}")).build()).collect::<Result<_, _>>()?;
    for accepted in shop.accept_batch(batch).await? {
        ids.push(accepted?.id);
    }
    let mut tx = shop.pool().begin().await?;
    assert_eq!(postroom::accept(&mut tx, receipt!("acme", "m0").build()?).await?.outcome, Outcome::Duplicate);
    ids.push(postroom::emit(&mut tx, event!("7").tenant("acme").build()?).await?);
    tx.commit().await?;

    let (sink, consumer) = (Sink::new(), Consumer::new("billing").on_any(record_and_emit).share_transactions(4));
    let worker = shop.worker().consumer(consumer.policy(eager())).relay(Relay::new("default", sink.clone()));
    Probe::new(&shop, tenant("acme")).timeout(PATIENCE).drain(worker.clone(), &ids).await?;
    worker.run_once().await?;

    world.assert_one_effect_each(21).await?;
    assert_eq!(world.count("postroom.outcome where kind = 'event' and state = 'COMPLETED'").await?, 22);
    assert_eq!(world.count("postroom.worker").await?, 0);
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_worker_in_sql_claims_fails_releases_and_completes() -> Result<()> {
    let world = World::new().await?;
    let worker = narrow(&world, "billing", Rights::default().consume("billing").emit()).await?;
    let id = world.postroom.accept(receipt!("acme", "m1").correlation_id("story").build()?).await?.id;

    for step in [
        "select postroom.register('billing', 'w', 'v1', '[{\"type\": \"paid\"}]')",
        "select postroom.release(id, lease) from postroom.claim('billing', worker => 'w')",
        "select postroom.fail(id, lease, 'no', retry_after => 0 * postroom.backoff(attempt)) from postroom.claim('billing')",
        "select postroom.start(id, lease), postroom.emit(null, 'order', '7', 'paid', '{}'), postroom.complete(id, lease)
         from postroom.claim('billing')",
    ] {
        run(&worker, step).await?;
    }

    let done = world.get(id).await?;
    assert_eq!((done.state, done.attempts), (State::Completed, 2));
    assert_eq!(world.probe("acme").events().await?[0].correlation_id.as_deref(), Some("story"));
    Ok(())
}

#[tokio::test]
async fn the_server_takes_back_a_narrow_workers_lease_and_operators_rehearse_on_it() -> Result<()> {
    let world = World::new().await?;
    let dead = world.dead("acme", "dead").await?;
    let login = narrow(&world, "billing", Rights::default().consume("billing")).await?;
    let crashed = world.accept("acme", "crashed").await?;
    run(&login, "select from postroom.claim('billing', lease => '1 millisecond')").await?;

    let _narrow = login.worker().consumer(billing().rehearsable(true)).start().await?;
    let _server = world.postroom.worker().start().await?;

    world.wait_for(crashed, State::Completed).await?;
    assert_eq!(
        world.tenant("acme").rehearse(dead.id, dead.version, None).await?.outcome,
        RehearsalOutcome::WouldComplete
    );
    Ok(())
}

#[tokio::test]
async fn a_forbidden_source_fails_only_its_own_receipt_and_names_the_grant() -> Result<()> {
    let world = World::new().await?;
    let api = narrow(&world, "api", Rights::default().accept("shop")).await?;
    let batch = ["shop", "their bank", "shop"].map(|source| receipt_of(source, "billing", "paid"));

    let [first, forged, again]: [_; 3] =
        api.accept_batch(batch.into_iter().collect::<Result<_, _>>()?).await?.try_into().expect("three answers");

    assert_eq!((first?.outcome, again?.outcome), (Outcome::Accepted, Outcome::Duplicate));
    let command = format!("`postroom login grant {} --accept 'their bank'`", world.db.role("api"));
    assert_says(refusal(forged), &command);
    assert_says(refusal(api.accept(receipt_of("their bank", "billing", "paid")?).await), &command);
    let mut tx = api.pool().begin().await?;
    assert_says(refusal(postroom::emit(&mut tx, event!("7").tenant("acme").build()?).await), "--emit`");
    assert_eq!(world.count("postroom.envelope").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_worker_that_lacks_a_right_says_at_start_which_grant_gives_it() -> Result<()> {
    let world = World::new().await?;
    let (login, name) = (narrow(&world, "shop", Rights::default().consume("mail")).await?, world.db.role("shop"));
    let mail = login.worker().consumer(Consumer::new("mail").on_any(record));
    let all = mail.clone().consumer(billing()).relay(Relay::new("mail", Sink::new()));

    let command = format!("`postroom login grant {name} --consume billing --relay mail`");
    assert_says(refusal(all.clone().start().await), &command);
    assert_says(refusal(all.run_once().await), &command);
    let purging = Retention { purge_after: Some(Duration::ZERO), ..Retention::default() };
    assert_says(refusal(mail.retention(purging).start().await), "leave those to `postroom serve`");
    assert_says(refusal(root_of(&login).names().await), "connect as the server's login");

    world.admin().revoke_login(&name, &Rights::default(), None).await?;
    assert_says(refusal(Postroom::new(login.pool().clone()).await), &format!("`postroom login grant {name} --accept"));
    Ok(())
}

#[tokio::test]
async fn a_handlers_role_emits_by_a_grant_of_its_own() -> Result<()> {
    let world = World::new().await?;
    let (login, role) =
        (narrow(&world, "billing", Rights::default().consume("billing")).await?, handler_role(&world).await?);
    world.sql(format!("grant {role} to {}", world.db.role("billing"))).await?;
    let worker =
        login.worker().consumer(Consumer::new("billing").on_any(record_and_emit).role(&role).policy(one_attempt()));

    world.accept("acme", "before").await?;
    worker.clone().run_once().await?;
    world.admin().grant_login(&role, &Rights::default().emit(), None).await?;
    world.accept("acme", "after").await?;
    worker.run_once().await?;

    assert_says(
        world.value::<String>("select error from postroom.attempt").await?,
        "`postroom login grant ROLE --emit`",
    );
    assert_eq!(world.effects().await?, ["after"]);
    Ok(())
}

#[tokio::test]
async fn naming_another_queues_message_as_the_cause_copies_nothing_from_it() -> Result<()> {
    let world = World::new().await?;
    let theirs = world.postroom.accept(receipt!("acme", "m1").correlation_id("their story").build()?).await?.id;
    let login = narrow(&world, "mail", Rights::default().relay("default").emit()).await?;

    run(
        &login,
        format!("set local postroom.handling = '{theirs}'; select postroom.emit('acme', 'a', '1', 't', '{{}}')"),
    )
    .await?;

    assert_eq!(world.probe("acme").events().await?[0].correlation_id, Some(theirs.to_string()));
    Ok(())
}

#[tokio::test]
async fn a_definer_function_lends_its_owners_role_but_not_more_than_a_narrow_owner_has() -> Result<()> {
    let world = World::new().await?;
    let web = narrow(&world, "web", Rights::default().emit()).await?;
    narrow(&world, "api", Rights::default().accept("shop")).await?;
    world.admin().revoke_login(&world.db.role("web"), &Rights::default(), None).await?;
    world
        .sql(
            "create function pay() returns uuid language sql security definer as $$
                 select postroom.accept('acme', 'stripe', 'billing', 'm1', 'paid', '{}');
                 select postroom.emit('acme', 'order', '7', 'paid', '{}')
             $$",
        )
        .await?;

    run(&web, "select pay()").await?;
    world.as_superuser(format!("alter function pay owner to {}", world.db.role("api"))).await?;

    assert_eq!(sqlstate(run(&web, "select pay()").await), "42501");
    assert_eq!(world.count("postroom.envelope").await?, 2);
    Ok(())
}
