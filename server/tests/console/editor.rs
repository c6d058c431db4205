//! The page on which a payload is corrected.

use anyhow::{Context, Result};
use postroom::admin::{Role, Summary};
use postroom::{Payload, State};

use crate::browser::{Answer, Browser, fields, page_of};
use crate::site::Site;

fn editor_of(message: &Summary) -> String {
    page_of(message).replace('?', "/correct?")
}

async fn post(browser: &Browser, message: &Summary, from: &str, more: &[(&str, &str)]) -> Result<Answer> {
    let (version, request_id) = (message.version.to_string(), message.id.to_string());
    let form =
        fields(&[&[("version", version.as_str()), ("request_id", &request_id), ("reason", "why")], more].concat());
    browser.send(browser.form(&editor_of(message), &form).header("sec-fetch-site", from)).await
}

/// Reviews a text, and returns what the form then carries to say so.
async fn review(browser: &Browser, message: &Summary, text: &str) -> Result<String> {
    let page = post(browser, message, "same-origin", &[("payload", text)]).await?.text();
    let (_, rest) = page.split_once(r#"name="reviewed" value=""#).context("no diff is shown")?;
    Ok(rest.chars().take_while(|c| *c != '"').collect())
}

#[tokio::test]
async fn only_an_operator_of_the_tenant_can_confirm_and_only_the_text_that_was_reviewed() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    let operator = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;
    let reviewed = review(&operator, &message, "[1]").await?;
    let confirming = |text| [("payload", text), ("reviewed", reviewed.as_str()), ("confirm", "yes")];

    for stranger in [
        site.browser(),
        site.signed_in("viewer@acme.test", Role::Viewer, None).await?,
        site.signed_in("admin@globex.test", Role::Admin, Some("globex")).await?,
    ] {
        let answer = post(&stranger, &message, "same-origin", &confirming("[1]")).await?;
        assert!(answer.status != 200 && !stranger.get(&editor_of(&message)).await?.text().contains("<textarea"));
        assert!(!answer.text().contains("<textarea"));
    }
    assert_eq!(post(&operator, &message, "cross-site", &confirming("[1]")).await?.status, 403);
    assert!(post(&operator, &message, "same-origin", &confirming("[2]")).await?.text().contains("after the review"));
    assert_eq!(site.now(&message).await?.state, State::Dead);

    let first = post(&operator, &message, "same-origin", &confirming("[1]")).await?;
    let again = post(&operator, &message, "same-origin", &confirming("[1]")).await?;
    assert_eq!((first.status, first.header("location")), (303, again.header("location")));
    Ok(())
}

#[tokio::test]
async fn a_text_keeps_its_line_breaks_and_what_a_form_would_damage_is_not_offered() -> Result<()> {
    let site = Site::start().await?;
    let operator = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;
    let dead = async |name: &str, bytes: Vec<u8>| {
        let message = site.accept("acme", name, Payload::bytes(bytes, "text/csv")).await?;
        site.fail_all().await?;
        site.now(&message).await
    };

    for (stored, corrected) in [("a\nb", "a\nc"), ("a\r\nb", "a\r\nc")] {
        let message = dead(stored, stored.into()).await?;
        let reviewed = review(&operator, &message, "a\r\nc").await?;
        post(&operator, &message, "same-origin", &[("payload", "a\r\nc"), ("reviewed", &reviewed), ("confirm", "yes")])
            .await?;
        let copy = site.now(&message).await?.corrected_as.context("not corrected")?;
        assert_eq!(site.admin.for_tenant(&message.tenant)?.payload(copy, None).await?.bytes, corrected);
    }
    for (name, bytes) in [("mixed", b"a\r\nb\nc".to_vec()), ("binary", vec![0xff]), ("large", vec![b','; 30_000])] {
        let page = operator.page(&editor_of(&dead(name, bytes).await?)).await?;
        assert!(page.contains("postroom correct") && !page.contains("<textarea"), "{name}");
    }
    Ok(())
}
