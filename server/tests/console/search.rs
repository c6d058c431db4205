//! A search says all that it found, and a timeline all that it left out.

use anyhow::{Context, Result};
use postroom::Payload;
use postroom::admin::Role;

use crate::browser::{address, page_of};
use crate::site::Site;

#[tokio::test]
async fn a_long_story_is_paged_and_an_aggregate_is_found() -> Result<()> {
    let site = Site::start().await?;
    site.sql(
        "select postroom.accept('acme', 'shop', 'billing', n::text, 'paid', '1', correlation_id => 'cart-7')
         from generate_series(1, 260) n;
         select postroom.emit('acme', 'order', 'A-1001', 'paid', '1')",
    )
    .await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;

    let (mut next, mut sizes) = (Some("/search?q=cart-7".to_owned()), Vec::new());
    while let Some(page) = next {
        let html = browser.page(&page).await?;
        sizes.push(html.matches("data-row ").count());
        let older = html.split('"').find(|value| value.starts_with("/search?q=cart-7&amp;cursor="));
        next = older.map(|address| address.replace("&amp;", "&"));
    }

    assert_eq!(sizes, [100, 100, 60]);
    assert!(browser.page("/search?q=A-1001").await?.contains("order/A-1001"));
    Ok(())
}

#[tokio::test]
async fn a_payload_search_takes_pasted_text_and_refuses_a_mistyped_tenant_or_range_beside_its_form() -> Result<()> {
    let site = Site::start().await?;
    site.accept("acme", "pay-1", Payload::raw_json(r#"{"coupon":"SPRING"}"#)).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let search = |tenant, text| address("/search/payloads", &[("kind", "receipt"), ("tenant", tenant), ("text", text)]);

    for text in ["SPRING ", r#"  "coupon": "SPRING""#] {
        assert!(browser.page(&search("acme", text)).await?.contains("1 found"), "{text}");
    }
    let backwards = search("acme", "coupon") + "&since=2025-06-02T00:00&until=2025-06-01T00:00";
    for (page, says) in [(backwards, "must start before it ends"), (search("Acme", "coupon"), "Did you mean")] {
        let html = browser.page(&page).await?;
        assert!(html.contains(says) && html.contains(r#"value="coupon""#) && !html.contains("0 found"), "{page}");
    }
    Ok(())
}

#[tokio::test]
async fn a_timeline_says_where_it_stops() -> Result<()> {
    let site = Site::start().await?;
    let message = site.accept("acme", "pay-1", Payload::raw_json("{}")).await?;
    let browser = site.signed_in("admin@site.test", Role::Admin, None).await?;
    assert!(!browser.page(&page_of(&message)).await?.contains("Only the"));

    for _ in 0..201 {
        let fail = "select postroom.fail(id, lease, 'no', retry_after => '0', max_attempts => 500) from postroom.claim('billing')";
        sqlx::query(fail).fetch_optional(site.database.pool()).await?.context("it was not due")?;
    }
    let emit = "select postroom.emit('acme', 'order', n::text, 'paid', '1', causation_id => $1::text) from generate_series(1, 201) n";
    sqlx::query(emit).bind(message.id).execute(site.database.pool()).await?;

    let html = browser.page(&page_of(&message)).await?;
    assert!(html.contains("Only the last 200 failed attempts are shown."));
    assert!(html.contains("Only the first 200 messages that its handler wrote are shown."));
    Ok(())
}
