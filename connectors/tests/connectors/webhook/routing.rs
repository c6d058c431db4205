//! From an authentic delivery to its tenant and consumers.

use anyhow::Result;
use postroom::ingress::Reason;
use sqlx::AssertSqlSafe;

use super::request::{Request, SECRET, client, source, without_tenant};
use crate::manual::examples;
use crate::stage::Stage;

fn installed(id: &str, installation: &str) -> Request {
    Request::new(format!(r#"{{"installation": {{"id": {installation}}}}}"#)).github(id, "push")
}

fn by_installation() -> String {
    format!("{}\ntenant_from = '/installation/id'", without_tenant("github"))
}

#[tokio::test]
async fn an_address_with_a_last_slash_is_the_same_hook() -> Result<()> {
    let stage = Stage::new().await?;
    let hook = stage.serve(&source("github")).await?;
    let push = Request::new("{}").github("d1", "push");

    let post = client().post(format!("{}/", hook.url())).headers((&push.headers).try_into()?);

    assert_eq!(post.body(push.body.clone()).send().await?.status(), 202);
    assert_eq!(hook.post(&push).await?, "200 duplicate");
    Ok(())
}

#[tokio::test]
async fn every_consumer_gets_a_receipt_or_none_does() -> Result<()> {
    let stage = Stage::new().await?;
    let hook = stage.serve(&source("github").replace("['work']", "['a', 'b']")).await?;
    let acme = stage.admin().for_tenant(&"acme".parse()?)?;
    let push = Request::new("{}").github("d1", "push");

    acme.set_backlog_cap(Some(1)).await?;
    assert_eq!(hook.post(&Request::new("{}").github("d0", "push")).await?, "202 accepted");
    let refused = hook.reply(&push).await?;
    assert_eq!(refused.status, 429);
    assert!(refused.headers.contains_key("retry-after"));
    assert_eq!(stage.receipts().await?.len(), 2);

    acme.set_backlog_cap(None).await?;
    let reply = hook.reply(&push).await?;
    assert_eq!(reply.body["receipts"][1]["consumer"], "b");
    assert!(stage.receipts().await?.iter().map(|it| &it.consumer).eq(["a", "b", "a", "b"]));
    Ok(())
}

#[tokio::test]
async fn racing_copies_make_one_receipt_for_each_consumer() -> Result<()> {
    let stage = Stage::new().await?;
    let hook = stage.serve(&source("github").replace("['work']", "['a', 'b']")).await?;
    let push = Request::new("{}").github("d1", "push");

    let replies = futures_util::future::try_join_all((0..30).map(|_| hook.post(&push))).await?;

    assert_eq!(replies.iter().filter(|it| *it == "202 accepted").count(), 1);
    assert_eq!(replies.iter().filter(|it| *it == "200 duplicate").count(), 29);
    assert_eq!(stage.receipts().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_signed_field_names_the_tenant_but_never_a_reserved_one() -> Result<()> {
    let stage = Stage::new().await?;
    let hook = stage.serve(&by_installation()).await?;

    assert_eq!(hook.post(&installed("d1", "9007199254740993")).await?, "202 accepted");
    for (id, value) in [("d2", r#""_global""#), ("d3", "null"), ("d4", r#""a\u0000""#)] {
        assert_eq!(hook.post(&installed(id, value)).await?, "202 unrouted");
    }

    assert!(stage.receipts().await?.iter().map(|it| &it.tenant).eq(["9007199254740993"]));
    assert_eq!(stage.unrouted().await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_function_maps_the_field_and_what_it_cannot_map_is_kept() -> Result<()> {
    let stage = Stage::new().await?;
    let function = sqlx::query(
        r#"create function public."Tenant of"(id text) returns text language sql
           return case id::integer when 1 then 'acme' when 2 then '_global' end"#,
    );
    function.execute(&stage.observer).await?;
    let mapped = format!("{}\ntenant_function = 'public.\"Tenant of\"'", by_installation());
    let hook = stage.serve(&mapped).await?;

    assert_eq!(hook.post(&installed("d1", "1")).await?, "202 accepted");
    for (id, value) in [("d2", "2"), ("d3", "3"), ("d4", r#""confidential""#)] {
        assert_eq!(hook.post(&installed(id, value)).await?, "202 unrouted");
    }

    assert_eq!(stage.receipts().await?[0].tenant, "acme");
    let raised = &stage.unrouted().await?[0].detail;
    assert!(raised.contains("22P02") && !raised.contains("confidential"), "{raised}");
    Ok(())
}

#[tokio::test]
async fn an_unrouted_delivery_is_kept_once_and_can_be_assigned() -> Result<()> {
    let stage = Stage::new().await?;
    let ordered = format!("{}\nordering_key_from = '/ref'", by_installation());
    let hook = stage.serve(&ordered).await?;
    let push = Request::new(r#"{"ref": "main"}"#).github("d1", "push");

    assert_eq!(hook.post(&push).await?, "202 unrouted");
    assert_eq!(hook.post(&push).await?, "202 unrouted");
    let waiting = stage.unrouted().await?;
    assert_eq!(waiting.len(), 1);
    assert_eq!((waiting[0].reason, waiting[0].copies), (Reason::NoTenant, 2));

    stage.admin().assign_unrouted(waiting[0].id, &"acme".parse()?, "Theirs").await?;
    hook.post(&push).await?;

    let receipts = stage.receipts().await?;
    assert_eq!(receipts.len(), 1);
    assert_eq!(receipts[0].body, push.body);
    assert_eq!(receipts[0].ordering_key.as_deref(), Some("main"));
    assert!(stage.unrouted().await?.is_empty());
    Ok(())
}

#[tokio::test]
#[ignore = "needs curl and openssl"]
async fn the_manuals_request_reaches_the_tenant_that_its_function_names() -> Result<()> {
    let page = include_str!("../../../../docs/webhooks.md");
    let stage = Stage::new().await?;
    sqlx::raw_sql(AssertSqlSafe(examples(page, "sql").concat())).execute(stage.postroom.pool()).await?;
    let (_, table) = examples(page, "toml")
        .into_iter()
        .find_map(|it| it.split_once("name = \"github\""))
        .expect("the GitHub source");
    let hook = stage.serve(&table.replace("${GITHUB_SECRET}", SECRET)).await?;
    let address = "http://127.0.0.1:8080/hooks/github";
    let script = examples(page, "sh").into_iter().find(|it| it.contains(address)).expect("a request");
    let script = script.replace(address, &hook.url());

    let mut shell = tokio::process::Command::new("sh");
    let output = shell.args(["-c", &script]).env("GITHUB_SECRET", SECRET).env("no_proxy", "*").output().await?;

    assert!(output.stdout.starts_with(br#"{"outcome":"accepted""#), "{output:?}");
    let receipt = &stage.receipts().await?[0];
    assert_eq!((&*receipt.tenant, &*receipt.event_type), ("acme", "issues.opened"));
    Ok(())
}
