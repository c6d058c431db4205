//! What users write stays text.

use anyhow::Result;
use postroom::admin::Role;
use postroom::{Payload, State};

use crate::browser::{about, address, fields, page_of, payload_of};
use crate::site::Site;

const MARKUP: &str = r#""'></title></script><b id=x>&amp;[a]+%26"#;

/// Whether `<b id=x>` would become an element. Inside a quoted attribute it could not.
fn has_element(html: &str) -> bool {
    let (mut in_tag, mut in_value) = (false, false);
    for (at, letter) in html.char_indices() {
        match letter {
            '<' if !in_value && html[at..].starts_with("<b id=x") => return true,
            '<' if !in_value => in_tag = true,
            '>' if !in_value => in_tag = false,
            '"' if in_tag => in_value = !in_value,
            _ => {}
        }
    }
    false
}

#[tokio::test]
async fn markup_in_names_payloads_errors_and_reasons_stays_text() -> Result<()> {
    assert!(has_element(&format!("<a title=\"{MARKUP}\">")));
    let site = Site::start().await?;
    let html_payload = || Payload::bytes(MARKUP, "text/html");
    let completed = site.completed(MARKUP, "done", html_payload()).await?;
    site.accept(MARKUP, "done", Payload::json(&[MARKUP])?).await?;
    let dead = site.dead(MARKUP, MARKUP).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    site.signed_in("staff@site.test", Role::Operator, Some(MARKUP)).await?;

    let pause = fields(&[("tenant", MARKUP), ("queue", ""), ("reason", MARKUP)]);
    assert_eq!(browser.act("pause", &pause).await?.status, 200);
    let replay = browser.act("replay", &about(&completed, &[("request_id", "1"), ("reason", MARKUP)])).await?;
    let filter =
        [("action", "requeue"), ("filter[kind]", "receipt"), ("filter[tenant]", MARKUP), ("filter[cause]", MARKUP)];
    let run = browser.act("preview-run", &fields(&filter)).await?.destination();

    let mut pages = vec![page_of(&dead), page_of(&completed), replay.destination(), run, "/".into(), "/access".into()];
    pages.extend(["/", "/inbox", "/failures", "/audit"].map(|path| address(path, &[("tenant", MARKUP)])));
    pages.extend([
        address("/inbox", &[("state", "dead"), ("cause", MARKUP), ("message_id", MARKUP)]),
        address("/failures/cause", &[("cause", MARKUP)]),
        address("/search", &[("q", MARKUP)]),
        address("/search/payloads", &[("tenant", MARKUP), ("kind", "receipt"), ("text", MARKUP)]),
        address("/inbox", &[(MARKUP, "1")]),
    ]);
    for page in pages {
        let html = browser.get(&page).await?.text();
        assert!(html.contains("&lt;b id=x&gt;&amp;amp;[a]+%26"), "{page} does not show it");
        assert!(!has_element(&html) && html.matches("<script").count() == 1, "{page}");
    }

    let download = browser.get(&payload_of(&completed)).await?;
    assert_eq!(download.header("content-type"), "application/octet-stream");
    assert!(download.header("content-disposition").starts_with("attachment"));
    Ok(())
}

#[tokio::test]
async fn a_formula_stays_text_in_an_export() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    let browser = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;
    assert_eq!(browser.act("discard", &about(&message, &[("reason", "=1+1")])).await?.status, 200);

    assert!(browser.page("/audit/export?format=csv&action=discard").await?.contains(",'=1+1,"));
    let line = browser.page("/audit/export?format=jsonl&action=discard").await?;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&line)?["reason"], "=1+1");
    Ok(())
}

#[tokio::test]
async fn a_line_break_in_a_tenants_name_survives_a_form() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("two\nlines", "pay-1").await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;

    // In a field, a browser would send it as CR LF.
    let html = browser.page(&page_of(&message)).await?;
    let action =
        html.split('"').find_map(|value| value.strip_prefix("/actions/requeue?")).expect("it is in the address");
    let rest = about(&message, &[]).split_off(1);
    assert_eq!(browser.act(&format!("requeue?{action}"), &rest).await?.status, 200);
    assert_eq!(site.now(&message).await?.state, State::Pending);
    Ok(())
}
