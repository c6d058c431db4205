//! The tenant policy on the application's own tables.

use postroom::{Consumer, Envelope, Failure, State, Tx};

use crate::kit::*;

/// A role `handler`, confined on a table `orders` that has one row for each of two tenants.
async fn with_orders(column_type: &str, own: &str, other: &str) -> Result<World> {
    let world = World::new().await?;
    let (handler, reader) = (world.db.role("handler"), world.db.role("reader"));
    world
        .sql(format!(
            "create role {handler}; create role {reader}; grant {handler}, {reader} to current_user;
             create table orders (owner {column_type}, paid boolean default false);
             insert into orders values ('{own}'), ('{other}');
             grant select, insert, update, delete on orders to {handler}, {reader};
             select postroom.protect('orders', 'owner', '{handler}');
             select postroom.protect('orders', 'owner', '{handler}');"
        ))
        .await?;
    Ok(world)
}

async fn forget_the_where(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    let statement = match message.message_id.as_str() {
        "update" => "update orders set paid = true".into(),
        other => format!("insert into orders values ('{other}')"),
    };
    sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut **tx).await?;
    Ok(())
}

#[tokio::test]
async fn a_handler_touches_only_its_tenants_rows_and_other_roles_see_what_they_saw() -> Result<()> {
    let uuids = ("0b9f6d0e-3c55-4b7a-9a51-6c3f4f7d2e10", "1b9f6d0e-3c55-4b7a-9a51-6c3f4f7d2e10");
    for (column_type, (own, other)) in [("text", ("acme", "globex")), ("uuid", uuids), ("bigint", ("7", "8"))] {
        let world = with_orders(column_type, own, other).await?;
        world.accept(own, "update").await?;
        let planting = world.accept(own, other).await?;
        // Neither a name that is no number, nor one that is another tenant's number spelled otherwise.
        let strangers = [world.accept("_global", "update").await?, world.accept("08", "update").await?];

        let consumer =
            Consumer::new("billing").on_any(forget_the_where).role(world.db.role("handler")).policy(one_attempt());
        assert_eq!(world.worker(consumer).run_once().await?, 4);

        assert_eq!(world.column::<String>("select owner::text from orders where paid").await?, [own]);
        assert_says(world.tenant(own).get(planting).await?.error.unwrap(), "row-level security");
        assert_eq!(world.tenant("_global").get(strangers[0]).await?.state, State::Completed);
        assert_eq!(world.count("orders").await?, 2);
        for (role, rows) in [("reader", 2), ("handler", 0)] {
            let seen = sqlx::query("select from orders").fetch_all(&mut *world.begin_as(role, None).await?).await?;
            assert_eq!(seen.len(), rows, "{role}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_member_of_the_protected_role_keeps_its_access() -> Result<()> {
    let world = with_orders("text", "acme", "globex").await?;
    world.sql(format!("grant {} to {}", world.db.role("handler"), world.db.role("reader"))).await?;

    let seen = sqlx::query("select from orders").fetch_all(&mut *world.begin_as("reader", None).await?).await?;

    assert_eq!(seen.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_worker_whose_role_would_bypass_the_policy_refuses_to_start() -> Result<()> {
    let world = with_orders("text", "acme", "globex").await?;
    let handler = world.db.role("handler");
    let refused = async |consumer| {
        assert_says(refusal(world.worker(consumer).run_once().await), "bypasses the tenant policy on orders")
    };

    refused(billing()).await;
    refused(billing().role(world.db.role("reader"))).await;
    world.worker(billing().cross_tenant(true)).run_once().await?;
    for (widen, restore) in [
        (format!("alter role {handler} bypassrls"), format!("alter role {handler} nobypassrls")),
        ("alter table orders disable row level security".into(), "alter table orders enable row level security".into()),
        (format!("alter table orders owner to {handler}"), "alter table orders force row level security".into()),
    ] {
        world.as_superuser(widen).await?;
        refused(billing().role(&handler)).await;
        world.as_superuser(restore).await?;
        world.worker(billing().role(&handler)).run_once().await?;
    }
    Ok(())
}

#[tokio::test]
async fn protect_names_what_is_wrong_with_its_arguments() -> Result<()> {
    let world = with_orders("text", "acme", "globex").await?;
    for (field, arguments) in [
        ("column", "'missing', current_user"),
        ("column", "'paid', current_user"),
        ("role", "'owner', 'nobody_at_all'"),
    ] {
        let result = world.sql(format!("select postroom.protect('orders', {arguments})")).await;
        assert_eq!(field_of(result.map_err(Into::into)), field);
    }
    Ok(())
}
