//! Release 0.1.0 showed viewers the causes that it derived from error texts.

use sqlx::Executor;

use super::released::Released;
use crate::harness::Client;

/// Runs on schema 1.
const FAILURES: &str = r#"
    set postroom.tenant = acme; set postroom.actor = ops; set postroom.channel = cli;
    select postroom.accept('acme', 'shop', 'people', n::text, 't', '1') from generate_series(1, 4) n;
    select postroom.fail(
               id, lease, permanent => true, cause => case message_id when '3' then 'no card' end,
               error => case message_id
                   when '2' then E'Traceback (most recent call last):\n  File "w.py", line 1\nKeyError: Ann'
                   when '4' then 'no customer named Ann Purged'
                   else 'no customer named Ann'
               end
           )
    from postroom.claim('people', 4);
    select postroom.discard(id, version, 'gone') from postroom.summary where queue = 'people' and message_id = '4';
    select postroom.purge('0');

    select set_config('test.run', gen_random_uuid()::text, false);
    select postroom.freeze(current_setting('test.run')::uuid, 'requeue', 'receipt', 'people', 'no customer named Ann', null, null, null, null, null);
    select postroom.draft_run(current_setting('test.run')::uuid, 'requeue', 'receipt', 'no customer named Ann', null);
    select postroom.steer_run(current_setting('test.run')::uuid, 'start', null, 'hoping');
    select postroom.stop_run(current_setting('test.run')::uuid, '1 of the last 1 failed again, most often with: no customer named Ann');
"#;

#[tokio::test]
async fn its_derived_causes_are_read_only_by_operators_and_none_is_lost() {
    let shop = Released::restore().await;
    shop.superuser().await.execute(FAILURES).await.unwrap();

    shop.owner.run("migrate").await.ok();

    let replica = shop.serve(&[]).await;
    let [admin, viewer] = ["admin", "viewer"].map(|role| Client::new(replica.url(), Some(&shop.facts.keys[role])));
    for (client, causes) in [
        (&admin, ["no customer named Ann Purged", "no card", "KeyError: Ann", "no customer named Ann"]),
        (&viewer, ["unclassified error", "no card", "KeyError", "unclassified error"]),
    ] {
        let messages = client.items("tenants/acme/receipts?consumer=people").await;
        assert_eq!(messages.iter().map(|message| message["cause"].as_str().unwrap()).collect::<Vec<_>>(), causes);
    }
    assert!(admin.get("runs").await.text().contains(r#""cause":"no customer named Ann""#));
    for path in ["runs", "tenants/acme/failures", "tenants/acme/audit"] {
        let seen = viewer.get(path).await;
        assert!(seen.status == 200 && !seen.text().contains("Ann"), "{path}: {}", seen.text());
    }
    assert!(admin.get("audit?action=stop_run").await.text().contains("most often with: no customer named Ann"));
}
