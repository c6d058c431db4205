//! The guides' examples, run as they are written.

use serde_json::{Deserializer, Value};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;

use crate::harness::{Managed, Running, eventually, example, examples, postroom, run, shell, swap};

#[tokio::test]
#[ignore = "needs curl and psql"]
async fn getting_started_and_the_posts_of_the_api_work() {
    let (mut cluster, folder) = (Managed::start(&[]).await, TempDir::new().unwrap());
    for statement in example("getting-started", "sql", "create database").lines() {
        cluster.execute(statement).await;
    }
    let at_our_port = format!("@127.0.0.1:{}/", cluster.postgres.port());
    let aimed = |script: String| swap(&script, &[("@localhost/", &at_our_port)]);
    let sh = async |script: &str| run(shell(script).current_dir(&folder), "").await.ok();
    let install = aimed(example("getting-started", "sh", "postroom migrate"));
    let url = install.split_once("DATABASE_URL=").unwrap().1.lines().next().unwrap();

    sh(&install).await;
    let mut shop = PgConnection::connect(url).await.unwrap();
    shop.execute(AssertSqlSafe(example("getting-started", "sql", "create function"))).await.unwrap();
    std::fs::write(folder.path().join("postroom.toml"), example("getting-started", "toml", "[[consumer]]")).unwrap();
    let mut serve = postroom(&["serve", "--config", "postroom.toml"]);
    let replica = Running::start(serve.env("DATABASE_URL", url).current_dir(&folder)).await;
    let outcomes = async |script: String| -> Vec<Value> {
        let printed = sh(&swap(&script, &[("http://127.0.0.1:8080", replica.url())])).await;
        Deserializer::from_str(&printed).into_iter::<Value>().map(|answer| answer.unwrap()["outcome"].take()).collect()
    };

    assert_eq!(outcomes(aimed(example("getting-started", "sh", "curl")).repeat(2)).await, ["accepted", "duplicate"]);
    let paid = "select tenant, cents from app.payments";
    let row = eventually("it is handled", async || sqlx::query_as(paid).fetch_optional(&mut shop).await.unwrap());
    assert_eq!(("acme".to_owned(), 4200_i64), row.await);
    let narrow = aimed(example("getting-started", "sh", "postroom login grant"));
    assert!(sh(&format!("export DATABASE_URL={url}\n{narrow}")).await.contains("accepted"));

    let api = format!("export DATABASE_URL={url}\n{}", examples("http-api", "sh").concat());
    assert_eq!(outcomes(api).await, ["duplicate", "accepted"]);
}

#[tokio::test]
async fn every_command_in_the_reference_is_understood() {
    const AN_ID: &str = " 00000000-0000-7000-8000-000000000000 ";
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("password.txt"), "a long enough password").unwrap();
    let commands = examples("command-line", "sh").concat();
    assert!(commands.lines().count() > 10, "{commands}");

    for line in commands.lines() {
        let mut command = shell(&line.replace(" ID ", AN_ID).replace(" RUN ", AN_ID));
        let said = run(command.current_dir(&folder), "").await.failed();
        assert!(said.contains("set DATABASE_URL"), "{line}: {said}");
    }
}
