use std::process::Stdio;
use std::time::Duration;

use postroom::admin::Rights;
use postroom::testing::TestDatabase;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{command, output};

#[tokio::test]
#[ignore = "needs `make examples` and redis-server"]
async fn a_bullmq_job_that_comes_twice_is_stored_once() -> anyhow::Result<()> {
    let db = TestDatabase::create().await?;
    let url = db.narrow_url("importer", &Rights::default().accept("bullmq")).await?;
    let table = format!(
        "create table imports (tenant text, event_id text, job_name text not null, primary key (tenant, event_id));
         grant select, insert on imports to {}",
        db.role("importer")
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(table)).execute(db.pool()).await?;
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let _redis = command(&url, "node", "redis-server", &["--bind", "127.0.0.1", "--port", &port, "--save", ""])
        .stdout(Stdio::null())
        .spawn()?;
    let node = |arguments| command(&url, "node", "node", arguments);

    let outcomes = async {
        output(node(&["dist/produce.js", "evt_1", "evt_2", "evt_1"]).env("REDIS_PORT", &port)).await?;
        let mut worker = node(&["dist/worker.js"]).env("REDIS_PORT", &port).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(worker.stdout.take().expect("it was piped")).lines();
        anyhow::Ok(
            [lines.next_line().await?, lines.next_line().await?, lines.next_line().await?]
                .map(Option::unwrap_or_default),
        )
    };
    let outcomes = tokio::time::timeout(Duration::from_secs(120), outcomes).await??;

    assert_eq!(outcomes, ["accepted", "accepted", "duplicate"]);
    let stored = sqlx::query_scalar(
        "select convert_from(p.body, 'UTF8')
         from imports i
         join postroom.envelope e on (e.tenant, e.message_id) = (i.tenant, i.event_id)
         join postroom.payload p using (id)",
    );
    assert_eq!(stored.fetch_all(db.pool()).await? as Vec<String>, [r#"{"cents": 9007199254740993}"#; 2]);
    Ok(())
}
