//! The server's relay, to the Kafka that the connectors' tests use.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::in_turn;
use crate::binary::{Server, free_port};
use crate::report::Report;
use crate::stage::{Database, Stage};
use crate::systems::Order;
use crate::systems::postroom::{self, COMPLETED, Load};

pub async fn to_kafka(stage: &Stage, report: &mut Report) -> Result<()> {
    let ports = [free_port()?, free_port()?, free_port()?].map(|port| port.to_string());
    let mut kafka = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../connectors/tests/tools/serve"));
    let kafka = kafka.arg("kafka").arg(tempfile::tempdir()?.keep()).args(&ports);
    let mut kafka = kafka.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    BufReader::new(kafka.stdout.as_mut().expect("it was piped")).lines().next_line().await?;
    let listening = async {
        while TcpStream::connect(format!("127.0.0.1:{}", ports[0])).await.is_err() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(60), listening).await.context("Kafka did not start")?;

    let names = ["Relayed to Kafka, over 10,000 aggregates", "Handled: Postroom, 32 to a transaction"];
    let [relayed, shared] = in_turn(stage, report, names, async |n, db: &Database| match n {
        0 => relay(stage, db, &ports[0]).await,
        _ => postroom::handle(stage, db, Load::SHARED).await,
    })
    .await?;
    report.ratio("Relayed to Kafka / shared transactions", relayed, shared);
    // Waiting closes its standard input, which stops it.
    kafka.wait().await?;
    Ok(())
}

async fn relay(stage: &Stage, db: &Database, port: &str) -> Result<f64> {
    db.postroom().await?;
    let count = stage.options.messages;
    let emit = "select postroom.emit('tenant-0', 'order', (n % 10000)::text, 'placed', $1::json) from generate_series(1, $2) n";
    sqlx::query(emit).bind(serde_json::to_string(&Order::new(0))?).bind(count as i32).execute(&db.pool).await?;
    db.sql("vacuum analyze").await?;

    let config = format!(
        "[[destination]]\nname = 'default'\nkind = 'kafka'\nbrokers = ['127.0.0.1:{port}']\ntopic = 'orders'\nconcurrency = 256"
    );
    let _server = Server::start(stage, db, &config).await?;
    let rate = db.rate(COMPLETED, count).await?;
    db.wait_for(COMPLETED, count).await?;
    Ok(rate)
}
