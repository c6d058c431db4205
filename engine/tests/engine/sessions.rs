//! What a handler does to its session, or is not allowed to do in it.

use postroom::{Consumer, Envelope, Failure, Policy, Postroom, State, Tx};
use sqlx::{AssertSqlSafe, PgConnection, Row};

use crate::kit::*;

async fn session_state(connection: &mut PgConnection) -> sqlx::Result<String> {
    let state = "select concat_ws(' | ', current_user, current_setting('search_path'), current_setting('timezone'),
                     current_setting('transaction_isolation'), nullif(current_setting('app.customer', true), ''),
                     current_setting('app.region', true), current_setting('app.plan', true),
                     to_regclass('pg_temp.scratch'), (select count(*) from pg_listening_channels()),
                     (select count(*) from pg_cursors where is_holdable),
                     (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()))";
    Ok(sqlx::raw_sql(state).fetch_one(connection).await?.get(0))
}

#[tokio::test]
async fn nothing_that_a_handler_sets_reaches_another_message_and_the_pools_own_settings_stay() -> Result<()> {
    let world = World::new().await?;
    world.sql("create table orders (plan text default current_setting('app.plan'))").await?;
    // With one connection, each message gets the session of the one before.
    let pool = Postroom::pool_options().max_connections(1).after_connect(|connection, _| {
        Box::pin(async move {
            sqlx::raw_sql("set app.plan = gold; set timezone = 'Asia/Tokyo'").execute(&mut *connection).await?;
            sqlx::raw_sql("set app.region = eu; set search_path = shop, public").execute(connection).await.map(drop)
        })
    });
    let postroom = Postroom::new(pool.connect(world.db.url()).await?).await?;
    let clean = session_state(&mut *postroom.pool().acquire().await?).await?;
    assert_says(&clean, "shop, public | Asia/Tokyo | read committed | eu | gold");

    let litter = format!(
        "create temp table scratch (); listen news; declare kept cursor with hold for select; select pg_advisory_lock(1);
         set search_path = north; set timezone = 'Europe/Oslo'; set app.customer = 7; set app.region = us;
         set default_transaction_isolation = serializable; set role {}",
        world.db.role("app")
    );
    let expected = clean.clone();
    let handler = async move |tx: &mut Tx, message: Envelope| {
        let found = session_state(tx).await?;
        if found != expected {
            return Err(Failure::permanent(format!("it found {found}")));
        }
        sqlx::raw_sql(AssertSqlSafe(litter)).execute(&mut **tx).await?;
        match message.message_id.as_str() {
            "m10" => Err(Failure::permanent("fails")),
            "m20" => panic!("panics"),
            "m30" => Ok(sqlx::raw_sql("commit").execute(&mut **tx).await.map(drop)?),
            _ => Ok(()),
        }
    };
    world.accept_many(&["north", "south"], 60).await?;

    let consumer = Consumer::new("billing").on_any(handler).policy(one_attempt());
    assert_eq!(postroom.worker().consumer(consumer).run_once().await?, 60);

    let dead = "select message_id from postroom.summary where state = 'DEAD' order by 1";
    assert_eq!(world.column::<String>(dead).await?, ["m10", "m20", "m30"]);
    assert_eq!(world.count("postroom.attempt where error like 'it found%'").await?, 0);
    assert_eq!(session_state(&mut *postroom.pool().acquire().await?).await?, clean);
    Ok(())
}

#[tokio::test]
async fn a_handler_that_is_cut_off_leaves_no_advisory_lock_in_the_pool() -> Result<()> {
    let world = World::new().await?;
    world.accept("acme", "m1").await?;
    let locking = async |tx: &mut Tx, _: Envelope| {
        sqlx::query("select pg_advisory_lock(41)").execute(&mut **tx).await?;
        std::future::pending().await
    };
    let policy = Policy { deadline: Some(PATIENCE), ..Policy::default() };
    let worker = world.worker(Consumer::new("billing").on_any(locking).policy(policy)).start().await?;
    let locks = "pg_locks l join pg_database d on d.oid = l.database where datname = current_database() and objid = 41";
    until("it holds the lock", async || Ok(world.count(locks).await? == 1)).await?;

    drop(worker);

    until("the lock is gone", async || Ok(world.count(locks).await? == 0)).await
}

#[tokio::test]
async fn a_consumer_whose_role_is_revoked_stops_claiming_says_why_and_resumes() -> Result<()> {
    let world = World::new().await?;
    let (role, login) = (world.db.role("handler"), world.db.role_prefix());
    world.as_superuser(format!("create role {role}; grant {role} to {login}")).await?;
    let consumer = Consumer::new("billing").on_any(async |_: &mut Tx, _: Envelope| Ok(())).role(&role);
    let _worker = world.worker(consumer).start().await?;

    world.as_superuser(format!("revoke {role} from {login}")).await?;
    let id = world.accept("acme", "m1").await?;
    until("it says why", async || Ok(world.count("postroom.blocked_worker").await? == 1)).await?;
    let health = world.admin().health().await?;
    assert_says(format!("{:?}", health.checks), "billing: cannot become its role (permission denied");
    assert_eq!(health.unserved.len(), 1);

    world.as_superuser(format!("grant {role} to {login}")).await?;
    world.wait_for(id, State::Completed).await?;
    let done = world.get(id).await?;
    assert_eq!((done.attempts, done.version.0), (1, 5), "it was given back once, and then left alone");
    until("it is live again", async || Ok(world.count("postroom.live_worker").await? == 1)).await
}
