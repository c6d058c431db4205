//! What release 0.1.0 stored is whole after the upgrade, and goes on working.

use reqwest::Method;
use serde_json::Value;
use sqlx::Executor;

use super::released::Released;
use crate::harness::{Client, Reply, eventually};

/// A later release may add members to an object, and may change nothing else.
fn assert_includes(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            // Reading with a key uses it, and a list of numbers is a chart of the last half hour.
            for (name, then) in then.iter().filter(|(name, then)| *name != "used_at" && !then[0].is_number()) {
                let now = now.get(name).unwrap_or_else(|| panic!("{place} has lost {name}"));
                assert_includes(now, then, &format!("{place}.{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "the length of {place}: {now:?}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_includes(now, then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

async fn rows_by_table(shop: &Released, tables: &[String]) -> Vec<(String, i64)> {
    let mut counts = Vec::new();
    for table in tables {
        counts.push((table.clone(), shop.count(table).await));
    }
    counts
}

#[tokio::test]
async fn everything_reads_as_it_did() {
    let shop = Released::restore().await;
    let tables = "select schemaname || '.' || tablename from pg_tables
                  where schemaname in ('postroom', 'app') and tablename <> 'migration'";
    let tables = shop.column(tables).await;
    let before = rows_by_table(&shop, &tables).await;

    shop.owner.run("migrate").await.ok();

    assert_eq!(rows_by_table(&shop, &tables).await, before);
    // Upkeep would expire the old lease and advance the run. It skips what is locked.
    let mut still = shop.superuser().await;
    still.execute("begin; select from postroom.work for update; select from postroom.run for update").await.unwrap();
    let replica = shop.serve(&[]).await;
    let admin = Client::new(replica.url(), Some(&shop.facts.keys["admin"]));
    for then in &shop.facts.answers {
        let now = admin.get(&then.path).await;
        assert_eq!(now.status, then.status, "{}: {}", then.path, now.text());
        let is_payload = then.path.ends_with("/payload") && now.status == 200;
        assert_includes(&if is_payload { hex::encode(&now.body).into() } else { now.json() }, &then.body, &then.path);
    }
}

#[tokio::test]
async fn every_resend_is_a_duplicate_also_of_a_purged_message() {
    let shop = Released::upgraded().await;
    let replica = shop.serve(&[]).await;
    let stored = shop.count("postroom.envelope").await;
    assert_eq!(shop.count("postroom.envelope where digest is not null").await, 4);

    for sent in &shop.facts.sent {
        let respelled = sent.body.replace(r#"{"b": [1.50, 2e3], "a": "é"}"#, r#"{"a":"\u00e9","b":[15e-1,2000]}"#);
        for body in [sent.body.clone(), respelled] {
            let request = Client::new(replica.url(), None).request(Method::POST, &sent.path).body(body);
            let request = sent.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            assert_eq!(Reply::to(request).await.is(200)["outcome"], "duplicate", "{}", sent.path);
        }
    }
    shop.service.connect().await.execute("select app.ship('acme', 'purged')").await.unwrap();

    assert_eq!(shop.count("postroom.envelope").await, stored);
}

#[tokio::test]
async fn its_keys_and_passwords_work_and_reach_no_further() {
    let shop = Released::upgraded().await;
    let replica = shop.serve(&[]).await;
    let with_key = |role: &str| Client::new(replica.url(), Some(&shop.facts.keys[role]));

    assert!(!with_key("viewer").items("tenants/acme/receipts").await.is_empty());
    with_key("viewer").get("tenants/globex/receipts").await.problem(404);
    with_key("sender").get("tenants/acme/receipts").await.problem(403);
    #[cfg(feature = "console")]
    for email in &shop.facts.accounts {
        let browser = super::browser::Browser::new(replica.url());
        assert_ne!(browser.sign_in(email, "another password").await.unwrap().status, 200);
        assert_eq!(browser.sign_in(email, &shop.facts.password).await.unwrap().status, 200);
        assert!(browser.page("/account").await.unwrap().contains(email));
    }
}

#[tokio::test]
async fn a_key_that_an_admin_made_before_the_upgrade_is_revoked_with_them() {
    let shop = Released::restore().await;
    // As the release records a key that was made in the console, and one that was made with that key.
    let made = "update postroom.api_key set created_by = 'admin@example.com' where name = 'admin';
                update postroom.api_key
                set created_by = (select format('%s (%s)', name, hint) from postroom.api_key where name = 'admin')
                where name = 'viewer'";
    shop.superuser().await.execute(made).await.unwrap();
    shop.owner.run("migrate").await.ok();

    shop.service.run("user remove admin@example.com").await.ok();

    assert_eq!(shop.column("select name from postroom.api_key").await, ["sender"]);
}

#[tokio::test]
async fn its_run_finishes_its_key_keeps_its_order_and_its_pause_and_policy_hold() {
    let shop = Released::upgraded().await;
    let replica = shop.serve(&["billing", "shipping"]).await;
    let admin = Client::new(replica.url(), Some(&shop.facts.keys["admin"]));
    let effects = async |pattern: &str| {
        shop.column(format!(
            "select message_id from app.effects where message_id like '{pattern}' order by xmin::text::bigint"
        ))
        .await
    };

    let run = admin.until_state(&format!("runs/{}", shop.facts.run), "finished").await;
    let mut recovered = effects("run-%").await;
    recovered.sort();
    recovered.dedup();
    assert_eq!((recovered.len(), effects("run-%").await.len()), (30, 30), "{run}");

    assert!(effects("line-%").await.is_empty(), "the key's head is DEAD");
    let [head] = &admin.items("tenants/acme/receipts?consumer=billing&state=DEAD").await[..] else {
        panic!("one is DEAD")
    };
    let requeue = format!("tenants/acme/receipts/{}/requeue", head["id"].as_str().unwrap());
    admin.post(&requeue, serde_json::json!({ "version": head["version"] })).await.is(200);
    let line = eventually("the line is handled", async || Some(effects("line-%").await).filter(|line| line.len() == 3));
    assert_eq!(line.await, ["line-1", "line-2", "line-3"]);

    for waiting in ["pending", "retryable"] {
        eventually(waiting, async || (effects(waiting).await.len() == 1).then_some(())).await;
    }
    assert!(effects("paused").await.is_empty() && effects("delayed").await.is_empty());
    let mut handler = shop.service.connect().await;
    handler.execute("set role billing_handler; set postroom.tenant = 'globex'").await.unwrap();
    let seen = sqlx::query_scalar::<_, String>("select distinct tenant from app.effects").fetch_all(&mut handler);
    assert_eq!(seen.await.unwrap(), ["globex"]);
}
