//! The Access and Account pages' actions.

use anyhow::Result;
use postroom::admin::Role;

use crate::browser::{address, fields};
use crate::site::Site;

#[tokio::test]
async fn a_field_that_the_form_hides_is_ignored() -> Result<()> {
    let site = Site::start().await?;
    let admin = site.signed_in("admin@site.test", Role::Admin, None).await?;

    let form = [("name", "reports"), ("role", "viewer"), ("scope", "all"), ("tenant", "acme"), ("sources", "shop")];
    assert_eq!(admin.act("add-key", &fields(&form)).await?.status, 200);

    let key = site.admin.keys().await?.remove(0);
    assert!(key.tenant.is_none() && key.sources.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_key_for_a_tenant_with_no_messages_asks_about_the_spelling() -> Result<()> {
    let site = Site::start().await?;
    site.dead("acme", "pay-1").await?;
    let admin = site.signed_in("admin@site.test", Role::Admin, None).await?;

    for (tenant, doubted) in [("acme", false), ("Acme", true)] {
        let form = fields(&[("name", "reports"), ("role", "viewer"), ("scope", "one"), ("tenant", tenant)]);
        assert_eq!(admin.act("add-key", &form).await?.text().contains("spelled right"), doubted, "{tenant}");
    }
    Ok(())
}

#[tokio::test]
async fn the_lists_of_operators_and_keys_stay_short_and_find_the_rest() -> Result<()> {
    let site = Site::start().await?;
    let admin = site.signed_in("admin@site.test", Role::Admin, None).await?;
    sqlx::raw_sql(
        "insert into postroom.account (email, password_hash) select n || '@acme.test', '' from generate_series(1, 2000) n;
         insert into postroom.api_key (name, hash, hint, tenant, role, sources, consumers, created_by)
         select 'till', int4send(n), 'postroom_' || n, 'shop-' || n, 'sender', '{}', '{}', 'test'
         from generate_series(1, 20000) n",
    )
    .execute(&site.superuser().await?)
    .await?;

    let page = admin.page("/access").await?;
    assert!(page.contains("And 1,951 more") && !page.contains(">999@acme.test"));
    assert!(admin.page(&address("/access", &[("operator", " 999@ACME")])).await?.contains(">999@acme.test"));
    assert!(page.contains("And 19,950 more") && page.len() < 400_000, "{} bytes", page.len());
    assert!(admin.page("/access?key=shop-19999").await?.contains("postroom_19999"));
    Ok(())
}
