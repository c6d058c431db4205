use anyhow::Result;
use postroom::Payload;
use postroom::admin::{Role, Scope};

use crate::browser::page_of;
use crate::site::Site;

#[tokio::test]
async fn every_page_counts_the_dead_in_view_and_shows_their_pauses() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    site.dead("globex", "pay-2").await?;
    site.admin.for_tenant(&message.tenant)?.pause(None, "Moving house", None).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;

    let mut pages = vec![(page_of(&message), 1)];
    for path in ["/", "/inbox", "/outbox", "/failures", "/runs"] {
        pages.extend([(path.to_owned(), 2), (format!("{path}?tenant=acme"), 1)]);
    }
    for (page, dead) in pages {
        for html in [browser.page(&page).await?, browser.poll(&page).await?.text()] {
            let rail = html.split("</nav>").next().unwrap_or_default();
            assert!(rail.contains(&format!(r#"tone-dead">{dead}<"#)), "{page}");
            assert!(html.contains("Paused: acme."), "{page}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn with_more_causes_than_are_listed_the_buttons_still_state_their_whole_reach() -> Result<()> {
    let site = Site::start().await?;
    for number in 100..=300 {
        site.accept("acme", &format!("pay-{number}"), Payload::raw_json("{}")).await?;
    }
    site.fail_all().await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;

    let html = browser.page("/failures").await?;
    assert!(html.contains("201 dead; these are the 200 largest causes") && !html.contains("pay-300"));
    assert!(html.contains("Requeue all 201 receipts in all tenants"));
    assert!(browser.page("/inbox?state=dead&cause=pay-300").await?.contains("Requeue all these in all tenants"));
    Ok(())
}

#[tokio::test]
async fn a_refused_payload_search_keeps_its_form() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;

    let backwards = "since=2025-06-02T00:00&until=2025-06-01T00:00";
    let html = browser.page(&format!("/search/payloads?tenant=acme&kind=receipt&text=coupon&{backwards}")).await?;

    assert!(html.contains("since: must be before until") && html.contains(r#"value="coupon""#));
    Ok(())
}

#[tokio::test]
async fn someone_with_no_role_left_can_still_open_their_account() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in("staff@acme.test", Role::Viewer, Some("acme")).await?;
    site.admin.revoke("staff@acme.test", &Scope::Tenant("acme".parse()?)).await?;

    assert!(browser.page("/account").await?.contains("You hold no role."));
    assert_eq!(browser.get("/inbox").await?.status, 403);
    Ok(())
}
