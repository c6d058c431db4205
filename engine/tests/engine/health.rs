use postroom::admin::Role;

use crate::kit::*;

async fn failing(world: &World) -> Result<Vec<String>> {
    let checks = world.admin().health().await?.checks;
    Ok(checks.into_iter().filter(|check| check.fails() && check.fix.is_some()).map(|check| check.name).collect())
}

#[tokio::test]
async fn each_way_around_the_policies_is_found_and_refuses_the_start() -> Result<()> {
    let world = World::new().await?;
    let [console, overview, owner] = ["console", "overview", "owner"].map(|role| world.db.role(role));
    assert_eq!(failing(&world).await?, [""; 0]);

    for (check, damage, repair) in [
        ("No role bypasses", format!("alter role {console} bypassrls"), format!("alter role {console} nobypassrls")),
        ("No role owns", format!("grant {owner} to {console}"), format!("revoke {owner} from {console}")),
        ("No role inherits", format!("grant {overview} to {console}"), format!("revoke {overview} from {console}")),
        (
            "Every table",
            "alter table postroom.attempt disable row level security".into(),
            "alter table postroom.attempt enable row level security".into(),
        ),
        (
            "Every view",
            "alter view postroom.payload reset (security_invoker)".into(),
            "alter view postroom.payload set (security_invoker = on)".into(),
        ),
        (
            "Every console policy",
            "create policy open on postroom.envelope using (true)".into(),
            "drop policy open on postroom.envelope".into(),
        ),
        (
            "Definer functions",
            "grant execute on function postroom.claim to public".into(),
            "revoke execute on function postroom.claim from public".into(),
        ),
        (
            "The audit",
            format!("grant delete on postroom.audit to {console}"),
            format!("revoke delete on postroom.audit from {console}"),
        ),
    ] {
        world.as_superuser(damage).await?;
        assert_says(failing(&world).await?.join("; "), check);
        assert_says(refusal(world.postroom.check_isolation().await), "tenants are not isolated");
        world.as_superuser(repair).await?;
        world.postroom.check_isolation().await?;
    }
    Ok(())
}

#[tokio::test]
async fn health_names_an_unserved_backlog_missing_upkeep_and_the_oldest_snapshot() -> Result<()> {
    let world = World::new().await?;
    let mut holder =
        world.pool().begin_with("begin isolation level repeatable read; set local application_name = report").await?;
    let pid: i32 = sqlx::query_scalar("select pg_backend_pid()").fetch_one(&mut *holder).await?;
    world.accept("acme", "m1").await?;
    world.sql("update postroom.delta set at = now() - interval '1 hour'").await?;

    let health = world.admin().health().await?;

    assert_eq!(failing(&world).await?, ["Every backlog has a worker", "Upkeep is running"]);
    let oldest = health.oldest_transaction.unwrap();
    assert_eq!((oldest.pid, oldest.application.as_deref()), (pid, Some("report")));
    assert!(health.tables.iter().any(|table| table.name == "envelope" && table.bytes > 0));
    Ok(())
}

#[tokio::test]
async fn health_notices_a_migration_since_the_start() -> Result<()> {
    let world = World::new().await?;

    world.sql("insert into postroom.migration (version) values (9999)").await?;

    assert_eq!(failing(&world).await?, ["The schema is up to date"]);
    Ok(())
}

#[tokio::test]
async fn an_accepted_check_is_on_record_and_fails_again_if_its_finding_changes_or_it_is_revoked() -> Result<()> {
    const CHECK: &str = "Every backlog has a worker";
    let world = World::new().await?;
    let admin = world.admin();
    assert_says(refusal(admin.accept_check(CHECK, "by design").await), "passes");
    world.accept("acme", "m1").await?;
    assert_eq!(field_of(admin.accept_check("Every backlog", "by design").await), "check");
    assert_eq!(field_of(admin.accept_check(CHECK, " ").await), "reason");
    assert_says(refusal(world.admin_with("ops", Role::Admin, &["acme"]).accept_check(CHECK, "x").await), "all tenants");

    admin.accept_check(CHECK, "by design").await?;
    assert_eq!(failing(&world).await?, [""; 0]);
    let shown = admin.health().await?.checks.into_iter().find_map(|check| check.acceptance).unwrap();
    assert_eq!((&*shown.actor, &*shown.reason), ("root", "by design"));

    world.accept("acme", "m2").await?;
    assert_eq!(failing(&world).await?, [CHECK]);

    admin.accept_check(CHECK, "still by design").await?;
    admin.revoke_acceptance(CHECK).await?;
    assert_eq!(failing(&world).await?, [CHECK]);
    assert_says(refusal(admin.revoke_acceptance(CHECK).await), "not accepted");
    let audit = world.column::<String>("select actor || ' ' || action from postroom.audit order by id").await?;
    assert_eq!(audit, ["root accept_check", "root accept_check", "root revoke_acceptance"]);
    Ok(())
}
