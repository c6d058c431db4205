//! Every server function, called by those who must not get through.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use postroom::access::NewKey;
use postroom::admin::{Grant, Role, RunAction, RunRequest, Scope};
use postroom::ingress::SecretForm;
use postroom::{Kind, NewReceipt, Payload};

use crate::browser::{Fields, about, address, fields};
use crate::site::{PASSWORD, Site};

/// These act on the caller's own session, whoever that is. `sessions` tests them.
const OWN: [&str; 4] = ["sign-in", "sign-in-by-link", "sign-out", "change-password"];

/// A well-formed call of each action on the tenant acme, in an order in which all succeed.
async fn calls(site: &Site) -> Result<Vec<(&'static str, Fields)>> {
    let on_endpoints = crate::portal::calls("acme", &site.failed_delivery("acme").await?);
    let completed = site.completed("acme", "done", Payload::raw_json("{}")).await?;
    let (first, second, third) =
        (site.dead("acme", "a").await?, site.dead("acme", "b").await?, site.dead("acme", "c").await?);
    let grant = Grant { scope: Scope::Tenant("acme".parse()?), role: Role::Viewer };
    site.admin.add_operator("staff@acme.test", &PASSWORD.into(), &grant).await?;
    let key = NewKey::new("reports", grant);
    let key = site.admin.add_key(&key).await?.key.id.to_string();
    let run = RunRequest::new(RunAction::Requeue, Kind::Receipt).cause("c".to_owned());
    let run = site.admin.preview_run(&run).await?.id.to_string();
    let unserved = NewReceipt::builder().tenant("acme").source("shop").consumer("unserved").message_id("m");
    site.postroom.accept(unserved.event_type("paid").payload(Payload::raw_json("{}")).build()?).await?;
    let picked = format!("{}@{}", third.id, third.version);
    let stray = uuid::Uuid::now_v7().to_string();

    site.postroom.ingress().declare_template(&"shops".parse()?, SecretForm::Text, true, "https://example.com/").await?;
    let source = [("tenant", "acme"), ("id", &stray), ("version", "1"), ("reason", "why")];

    let on_acme = |more: &[(&str, &str)]| fields(&[&[("scope", "one"), ("tenant", "acme")], more].concat());
    let requeue = [("action", "requeue"), ("filter[kind]", "receipt"), ("filter[tenant]", "acme")];
    let ages = [("purge_after", "30 days"), ("drop_receipts_after", ""), ("drop_events_after", "never")];
    let calls = vec![
        ("requeue", about(&first, &[])),
        ("rehearse", about(&third, &[])),
        ("discard", about(&second, &[("reason", "why")])),
        ("replay", about(&completed, &[("reason", "why"), ("request_id", "1")])),
        ("pause", fields(&[("tenant", "acme"), ("queue", ""), ("reason", "why")])),
        ("resume", fields(&[("tenant", "acme"), ("queue", "")])),
        ("pause", fields(&[("tenant", ""), ("queue", "receipt:billing"), ("reason", "why")])),
        ("resume", fields(&[("tenant", ""), ("queue", "receipt:billing")])),
        ("cap-backlog", fields(&[("tenant", "acme"), ("cap", "1000")])),
        ("set-limit", fields(&[("tenant", "acme"), ("queue", "receipt:billing"), ("version", "0"), ("rate", "10/s")])),
        ("open-portal", fields(&[("tenant", "acme")])),
        ("preview-run", fields(&requeue)),
        ("preview-picked", fields(&[&requeue[..], &[("picked[]", &picked)]].concat())),
        ("start-run", fields(&[("run", &run), ("reason", "why")])),
        ("pause-run", fields(&[("run", &run)])),
        ("resume-run", fields(&[("run", &run)])),
        ("cancel-run", fields(&[("run", &run)])),
        ("add-key", on_acme(&[("name", "new"), ("role", "viewer")])),
        ("expire-key", fields(&[("id", &key), ("days", "30")])),
        ("revoke-key", fields(&[("id", &key)])),
        ("add-operator", on_acme(&[("email", "new@acme.test"), ("password", PASSWORD), ("role", "admin")])),
        ("grant", on_acme(&[("email", "staff@acme.test"), ("role", "admin")])),
        ("set-password", fields(&[("email", "staff@acme.test"), ("password", PASSWORD)])),
        ("end-sessions", fields(&[("operator", "staff@acme.test")])),
        ("revoke", on_acme(&[("email", "staff@acme.test")])),
        ("remove-operator", fields(&[("email", "staff@acme.test")])),
        ("accept-check", fields(&[("check", "Every backlog has a worker"), ("reason", "why")])),
        ("revoke-acceptance", fields(&[("check", "Every backlog has a worker")])),
        ("acknowledge-incident", fields(&[("id", &stray), ("version", "1")])),
        ("snooze-incident", fields(&[("id", &stray), ("version", "1"), ("minutes", "60"), ("reason", "why")])),
        ("test-alert", fields(&[("name", "slack")])),
        ("rename", fields(&[("what", "source"), ("name", "shop"), ("to", "store"), ("reason", "why")])),
        ("retire", fields(&[("what", "consumer"), ("name", "unserved"), ("reason", "why")])),
        ("add-source", fields(&[("tenant", "acme"), ("template", "shops"), ("name", "eu")])),
        ("rotate-source", fields(&source[..3])),
        ("remove-source", fields(&source)),
        ("assign-unrouted", fields(&[("id", &stray), ("tenant", "acme"), ("reason", "why")])),
        ("route-unrouted", fields(&[("reason", "why")])),
        ("discard-all-unrouted", fields(&[("deliveries", &format!("source=shop&through={stray}")), ("reason", "why")])),
        ("discard-unrouted", fields(&[("id", &stray), ("reason", "why")])),
        ("set-retention", fields(&[&ages[..], &[("tenant", "acme"), ("version", "0"), ("reason", "why")]].concat())),
        ("purge", about(&completed, &[("reason", "why")])),
        ("erase-tenant", fields(&[("tenant", "acme"), ("confirm", "acme"), ("reason", "why")])),
        ("restore-tenant", fields(&[("tenant", "acme"), ("reason", "why")])),
    ];
    Ok([on_endpoints, calls].concat())
}

/// Every action commits with an audit row, and a preview makes a run. So if these stand still, nothing happened.
async fn traces(site: &Site) -> Result<(i64, i64)> {
    let query = sqlx::query_as(
        "select (select count(*) from postroom.audit where action <> 'view_error'), (select count(*) from postroom.run)",
    );
    Ok(query.fetch_one(&site.superuser().await?).await?)
}

#[tokio::test]
async fn no_server_function_yields_to_a_stranger_a_viewer_or_another_tenants_admin() -> Result<()> {
    let site = Site::start().await?;
    let calls = calls(&site).await?;
    let called: BTreeSet<_> =
        calls.iter().map(|(name, _)| *name).chain(OWN).map(|name| format!("/actions/{name}")).collect();
    let existing: BTreeSet<_> = postroom_app::server_fn_paths().map(|(path, _)| path.to_owned()).collect();
    assert_eq!(called, existing, "every server function needs a call here");

    let callers = BTreeMap::from([
        ("signed out", (site.browser(), vec![401])),
        ("a viewer", (site.signed_in("viewer@acme.test", Role::Viewer, None).await?, vec![403])),
        ("globex's admin", (site.signed_in("admin@globex.test", Role::Admin, Some("globex")).await?, vec![403, 404])),
    ]);
    let before = traces(&site).await?;
    for (who, (browser, refusals)) in &callers {
        for (action, fields) in &calls {
            let answer = browser.act(action, fields).await?;
            assert!(refusals.contains(&answer.status), "{action} as {who}: {} {}", answer.status, answer.text());
        }
    }
    let passwords = fields(&[("current_password", PASSWORD), ("password", PASSWORD), ("password_again", PASSWORD)]);
    for action in ["sign-out", "change-password"] {
        assert_eq!(site.browser().act(action, &passwords).await?.status, 401);
    }
    assert_eq!(traces(&site).await?, before);

    // It was the caller that they refused, and not the call. The run may finish before it is steered.
    let admin = site.signed_in("admin@site.test", Role::Admin, None).await?;
    for (action, fields) in &calls {
        let answer = admin.act(action, fields).await?;
        let fitting = match *action {
            "assign-unrouted" | "discard-unrouted" => vec![404],
            "acknowledge-incident" | "snooze-incident" | "test-alert" => vec![404],
            "rotate-source" | "remove-source" => vec![404],
            // This site has no worker.
            "rehearse" => vec![409],
            "pause-run" | "resume-run" | "cancel-run" | "restore-tenant" => vec![200, 409],
            _ => vec![200],
        };
        assert!(fitting.contains(&answer.status), "{action}: {} {}", answer.status, answer.text());
    }
    Ok(())
}

#[tokio::test]
async fn a_cross_site_post_or_a_get_changes_nothing() -> Result<()> {
    let site = Site::start().await?;
    let calls = calls(&site).await?;
    let admin = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let before = traces(&site).await?;

    let sign_in = ("sign-in", fields(&[("email", "admin@site.test"), ("password", PASSWORD)]));
    for (action, fields) in calls.iter().chain([&sign_in]) {
        let path = format!("/actions/{action}");
        for (header, value) in [
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
            ("origin", "http://other.example"),
            ("origin", "null"),
            ("accept", "*/*"),
        ] {
            let answer = admin.send(admin.form(&path, fields).header(header, value)).await?;
            assert_eq!(answer.status, 403, "{action} with {header}: {value}");
        }
        let query: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        assert_eq!(admin.get(&address(&path, &query)).await?.status, 405);
    }
    assert_eq!(traces(&site).await?, before);

    // Over plain HTTP, a browser vouches with Origin alone.
    let (_, requeue) = calls.iter().find(|(action, _)| *action == "requeue").expect("it is among the calls");
    let own = admin.form("/actions/requeue", requeue).header("origin", &admin.origin);
    assert_eq!(admin.send(own).await?.status, 200);
    Ok(())
}

#[tokio::test]
async fn a_post_to_a_mistyped_address_is_not_found() -> Result<()> {
    let site = Site::start().await?;
    let sender = site.browser();

    let answer = sender.send(sender.request(reqwest::Method::POST, "/hook/github").body("{}")).await?;

    assert_eq!(answer.status, 404);
    assert!(answer.text().contains("/hooks/NAME"));
    Ok(())
}

#[tokio::test]
async fn pages_and_assets_carry_the_protective_headers() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.browser();
    let answer = browser.get("/sign-in").await?;
    let (html, policy) = (answer.text(), answer.header("content-security-policy"));

    let nonce = answer.nonce().expect("a nonce");
    assert_eq!(html.matches("<script").count(), html.matches(&format!("nonce=\"{nonce}\"")).count());
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe-inline"));
    assert_eq!(answer.header("cache-control"), "no-store");
    assert!(!browser.get("/sign-in").await?.header("content-security-policy").contains(nonce));

    let wasm = html.split('"').find(|value| value.ends_with(".wasm")).expect("the page names its wasm");
    let answer = browser.get(wasm).await?;
    assert!(answer.bytes.starts_with(b"\0asm") && answer.header("cache-control").contains("immutable"));
    let packed = browser.send(browser.request(reqwest::Method::GET, wasm).header("accept-encoding", "gzip")).await?;
    assert!(packed.bytes.len() < 600_000, "the wasm is {} bytes compressed", packed.bytes.len());
    Ok(())
}
