use std::io::Write;

use tempfile::{NamedTempFile, tempdir};
use tokio::process::Command;

use crate::harness::{Site, receipt, tool};

/// Generated requests, valid and not, to every route of the OpenAPI document.
#[tokio::test]
#[ignore = "needs server/tests/tools/install"]
async fn no_generated_request_gets_a_server_error() {
    let (site, replica) = Site::serving().await;
    replica.completed("acme", receipt("done", "emitting")).await;
    let (_, dead) = replica.dead("acme", "dead").await;
    let examples = if std::env::var_os("POSTROOM_TEST_FULL").is_some() { "200" } else { "8" };
    let seed = std::env::var("POSTROOM_TEST_SEED").unwrap_or("1".into());
    // With made-up ones, most requests would end at a 404 before their query or body is read.
    let mut config = NamedTempFile::new().unwrap();
    write!(config, "[parameters]\n\"path.tenant\" = \"acme\"\n\"path.id\" = {}\n", dead["id"]).unwrap();

    for (role, paths) in [("sender", "/tenants/.*/receipts(/raw)?$"), ("admin", ".")] {
        let folder = tempdir().unwrap();
        let output = Command::new(tool("schemathesis"))
            .args(["--config-file", config.path().to_str().unwrap(), "run"])
            .args([&format!("{}/api/v1/openapi.json", replica.process.url()), "--url", replica.process.url()])
            .args(["--header", &format!("Authorization: Bearer {}", site.key(role, None).await)])
            .args(["--include-path-regex", paths, "--checks", "not_a_server_error", "--phases", "fuzzing"])
            .args(["--max-examples", examples, "--seed", &seed, "--max-redirects", "0", "--request-timeout", "120"])
            .args(["--suppress-health-check", "all", "--generation-database", "none"])
            .env("NO_PROXY", "127.0.0.1")
            .current_dir(&folder)
            .kill_on_drop(true)
            .output();
        let output = output.await.unwrap();

        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{report}");
        assert!(output.status.success());
    }
    let metrics = replica.admin.get("/metrics").await.text();
    assert!(!metrics.contains(r#"status="500""#) && metrics.contains(r#"status="400""#), "{metrics}");
}
