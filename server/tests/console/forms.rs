//! A refused form comes back as it was filled in.

use anyhow::Result;
use postroom::Payload;
use postroom::admin::Role;

use crate::browser::{Browser, Fields, about, fields, page_of};
use crate::site::{PASSWORD, Site};

/// The page that a refusal leads back to.
async fn refused(browser: &Browser, page: &str, action: &str, form: &Fields) -> Result<String> {
    assert_eq!(browser.submit(page, action, form).await?.header("location"), page);
    let html = browser.page(page).await?;
    assert!(html.contains(r#"role="alert""#), "{action} was not refused");
    Ok(html)
}

fn open_dialogs(html: &str) -> Vec<&str> {
    let dialogs = html.split("<dialog").skip(1).filter_map(|rest| rest.split("</dialog>").next());
    dialogs.filter(|dialog| dialog.split('>').next().is_some_and(|tag| tag.contains(" open"))).collect()
}

#[tokio::test]
async fn a_refused_dialog_alone_opens_again_with_what_was_typed() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let form = fields(&[
        ("dialog", "add-operator"),
        ("email", r#"new"@acme.test"#),
        ("password", PASSWORD),
        ("role", "operator"),
        ("scope", "one"),
        ("tenant", "_reserved"),
    ]);

    let html = refused(&browser, "/access", "add-operator", &form).await?;
    let [dialog] = open_dialogs(&html)[..] else { panic!("not exactly one dialog is open") };
    for kept in [r#"value="new&quot;@acme.test""#, r#"value="operator" selected"#, r#"value="_reserved""#] {
        assert!(dialog.contains(kept) && html.matches(kept).count() == 1, "{kept}");
    }
    assert!(dialog.contains(r#"class="fault""#) && dialog.contains("The tenant cannot be"));
    assert!(open_dialogs(&browser.page("/access").await?).is_empty());
    Ok(())
}

#[tokio::test]
async fn a_refusal_is_a_sentence_with_no_name_of_a_field_or_a_type() -> Result<()> {
    let site = Site::start().await?;
    let message = site.completed("acme", "pay-1", Payload::raw_json("{}")).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let replay = |request_id, reason| about(&message, &[("request_id", request_id), ("reason", reason)]);
    browser.act("replay", &replay("1", "Lost")).await?.destination();
    let passwords = [("current_password", "not the password"), ("password", PASSWORD), ("password_again", PASSWORD)];
    let out_of_date = "The form is incomplete or out of date. Reload the page, and try again.";

    for (action, form, says) in [
        ("change-password", fields(&passwords), "The current password is wrong."),
        ("cap-backlog", fields(&[("tenant", "acme"), ("cap", "1e3")]), r#"The backlog cap cannot be "1e3"."#),
        ("cap-backlog", fields(&[("tenant", "acme"), ("cap", "0")]), "The backlog cap must be 1 or more."),
        ("replay", replay("2", " "), "The reason is required."),
        ("replay", replay("", "Lost"), out_of_date),
        (
            "replay",
            replay("1", "Other"),
            "That form was sent before, with other values. Open the page anew to send another.",
        ),
        ("requeue", fields(&[("tenant", "acme"), ("id", "7"), ("version", "1")]), out_of_date),
        ("requeue", fields(&[("tenant", "acme"), ("id", "7"), ("version", "one")]), out_of_date),
        ("start-run", fields(&[("reason", "why")]), out_of_date),
    ] {
        assert_eq!(browser.act(action, &form).await?.text(), says);
    }
    Ok(())
}

#[tokio::test]
async fn a_refusal_keeps_no_password() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in("staff@acme.test", Role::Viewer, None).await?;

    for (page, action) in [("/account", "change-password"), ("/sign-in", "sign-in")] {
        let html = browser.page(page).await?;
        let inputs = html.split("<input").filter_map(|rest| rest.split('>').next());
        let names: Vec<_> = inputs
            .filter(|input| input.contains(r#"type="password""#))
            .filter_map(|input| input.split(r#"name=""#).nth(1)?.split('"').next())
            .collect();
        assert!(!names.is_empty());

        // The cookie is encoded, so look at whether it changes with the passwords.
        let mut notices = Vec::new();
        for password in ["one wrong password", "another wrong password"] {
            let mut form = fields(&[("email", "staff@acme.test"), ("next", "/")]);
            form.extend(names.iter().map(|&name| (name.to_owned(), password.to_owned())));
            browser.submit(page, action, &form).await?;
            notices.push(browser.cookies.lock().unwrap()["postroom-notice"].clone());
            let html = browser.page(page).await?;
            assert!(html.contains(r#"role="alert""#) && !html.contains(password));
            let email = html.split('<').find(|tag| tag.starts_with("input") && tag.contains(r#"name="email""#));
            assert_eq!(email.is_some_and(|input| input.contains(r#"value="staff@acme.test""#)), action == "sign-in");
        }
        assert_eq!(notices[0], notices[1]);
    }
    Ok(())
}

#[tokio::test]
async fn a_refused_replay_keeps_its_request_id_unless_the_form_outgrows_the_cookie() -> Result<()> {
    let site = Site::start().await?;
    let message = site.completed("acme", "pay-1", Payload::raw_json("{}")).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let form = |reason| {
        about(&message, &[("dialog", "replay"), ("request_id", "first try"), ("reason", reason), ("to", "nobody")])
    };

    let html = refused(&browser, &page_of(&message), "replay", &form("Lost")).await?;
    assert!(html.contains(r#"value="first try""#) && html.contains(r#"value="Lost""#));

    let html = refused(&browser, &page_of(&message), "replay", &form(&"x".repeat(5000))).await?;
    assert!(open_dialogs(&html).is_empty());
    Ok(())
}
