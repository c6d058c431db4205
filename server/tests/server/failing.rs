//! A bad deploy through the API, the metrics and the command line, while its messages are still retrying.

use serde_json::json;

use crate::harness::{Site, run};

#[tokio::test]
async fn retrying_messages_are_reported_and_can_be_frozen_into_a_run() {
    let (site, replica) = Site::serving().await;
    let api = &replica.admin;
    let bad_deploy = "select postroom.accept('t' || n % 3, 'shop', 'ledger', n::text, 'e' || n % 2, '1') from generate_series(1, 6) n;
        update postroom.work set due_at = due_at - interval '5 minutes';
        select postroom.fail(id, lease, 'no bank', retry_after => '1 hour') from postroom.claim('ledger', 100)";
    sqlx::raw_sql(bad_deploy).execute(site.database.pool()).await.unwrap();

    let failures = api.get("failures").await.is(200);
    assert_eq!((&failures["items"], &failures["retrying"][0]["failing"]), (&json!([]), &json!(6)));
    let tenant = &api.items("tenants").await[0];
    assert!(tenant["oldest_due"].is_null() && tenant["waiting_since"].is_string() && tenant["late"] == true);
    assert_eq!(api.get("failures/cause?cause=no+bank").await.is(200)["example"]["error"], "no bank");
    assert_eq!(api.items("receipts?failing=true&event_type=e1&source=shop&since=2020-01-01T00:00:00Z").await.len(), 3);
    let preview =
        json!({ "action": "requeue", "kind": "receipt", "all_tenants": true, "failing": true, "event_type": "e1" });
    assert_eq!(api.post("runs", preview).await.is(201)["frozen"], 3);

    let metrics = api.get("/metrics").await.text();
    assert!(metrics.contains("postroom_failing{kind=\"receipt\",queue=\"ledger\"} 6\n"), "{metrics}");
    let waited = metrics
        .lines()
        .find_map(|line| line.strip_prefix("postroom_waiting_seconds{kind=\"receipt\",queue=\"ledger\"} "));
    assert!(waited.unwrap().parse::<u32>().unwrap() >= 300);

    for (args, says) in [
        (&["failures"][..], "no bank"),
        (&["tenants"], "failing, late"),
        (&["cause", "no bank"], "t2"),
        (&["list", "--failing", "--event-type", "e1", "--since", "1h"], "RETRYABLE"),
        (&["run", "preview", "requeue", "--all-tenants", "--state", "retryable", "--stored-since", "1h"], "draft"),
    ] {
        let printed = run(&mut site.command(args), "").await.ok();
        assert!(printed.contains(says), "{args:?}: {printed}");
    }
}
