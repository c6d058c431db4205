use anyhow::Result;
use postroom::State;
use postroom::admin::{Role, Scope};

use crate::browser::{Browser, about, fields, page_of};
use crate::site::{PASSWORD, Site};

const EMAIL: &str = "staff@acme.test";

async fn is_signed_in(browser: &Browser) -> Result<bool> {
    let (page, poll) = (browser.get("/inbox").await?, browser.poll("/inbox").await?);
    match (page.status, page.header("location"), poll.status) {
        (200, _, 200) => Ok(true),
        (303, "/sign-in?next=%2Finbox", 401) => Ok(false),
        other => anyhow::bail!("neither signed in nor out: {other:?}"),
    }
}

#[tokio::test]
async fn a_revoked_grant_and_a_removed_account_stop_on_the_next_request() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    let browser = site.signed_in(EMAIL, Role::Operator, Some("acme")).await?;
    assert_eq!(browser.poll(&page_of(&message)).await?.status, 200);

    site.admin.revoke(EMAIL, &Scope::Tenant("acme".parse()?)).await?;
    assert_eq!(browser.poll(&page_of(&message)).await?.status, 404);
    assert_eq!(browser.act("requeue", &about(&message, &[])).await?.status, 404);

    site.admin.remove_operator(EMAIL).await?;
    assert!(!is_signed_in(&browser).await?);
    Ok(())
}

#[tokio::test]
async fn a_revoked_grant_cuts_off_an_export_that_is_under_way() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in(EMAIL, Role::Viewer, Some("acme")).await?;
    // Far more than the sockets' buffers hold, so the export waits for its reader.
    sqlx::query(
        "insert into postroom.audit (tenant, action, reason)
         select 'acme', 'pause', repeat('x', 2000) from generate_series(1, 30000)",
    )
    .execute(&site.superuser().await?)
    .await?;

    let export = browser.request(reqwest::Method::GET, "/audit/export?format=csv").send().await?;
    assert_eq!(export.status(), 200);
    site.admin.revoke(EMAIL, &Scope::Tenant("acme".parse()?)).await?;
    assert!(export.bytes().await.is_err());
    Ok(())
}

#[tokio::test]
async fn signing_in_renews_the_session_and_signing_out_ends_every_copy() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in(EMAIL, Role::Viewer, None).await?;
    let before = browser.copy_at(&browser.origin);

    let answer = browser.sign_in(EMAIL, PASSWORD).await?;
    for cookie in answer.headers.get_all("set-cookie") {
        assert!(cookie.to_str()?.contains("HttpOnly") && cookie.to_str()?.contains("SameSite=Lax"));
    }
    assert!(is_signed_in(&browser).await? && !is_signed_in(&before).await?);

    let copy = browser.copy_at(&browser.origin);
    assert_eq!(browser.act("sign-out", &fields(&[])).await?.status, 200);
    assert!(!is_signed_in(&copy).await?);
    Ok(())
}

#[tokio::test]
async fn a_session_expires_however_much_it_polls() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in(EMAIL, Role::Viewer, None).await?;
    let database = site.superuser().await?;
    let age = |hours: i32| {
        sqlx::query("update postroom.session set expires_at = expires_at - make_interval(hours => $1)").bind(hours)
    };

    age(11).execute(&database).await?;
    assert!(is_signed_in(&browser).await?);
    age(1).execute(&database).await?;
    assert!(!is_signed_in(&browser).await?);
    Ok(())
}

#[tokio::test]
async fn a_password_change_ends_the_other_sessions() -> Result<()> {
    let site = Site::start().await?;
    let here = site.signed_in(EMAIL, Role::Viewer, None).await?;
    let elsewhere = site.browser();
    elsewhere.sign_in(EMAIL, PASSWORD).await?;

    let change = |current| {
        fields(&[
            ("current_password", current),
            ("password", "quite another one"),
            ("password_again", "quite another one"),
        ])
    };
    assert_eq!(here.act("change-password", &change("not the password")).await?.status, 400);
    assert!(is_signed_in(&elsewhere).await?);
    assert_eq!(here.act("change-password", &change(PASSWORD)).await?.status, 200);
    assert!(is_signed_in(&here).await? && !is_signed_in(&elsewhere).await?);
    Ok(())
}

#[tokio::test]
async fn wrong_passwords_are_throttled_without_locking_out_a_known_browser() -> Result<()> {
    let site = Site::start().await?;
    let known = site.signed_in(EMAIL, Role::Viewer, None).await?;
    let stranger = site.browser();

    let no_account = stranger.sign_in("nobody@acme.test", "a wrong password").await?;
    for _ in 0..10 {
        let wrong = stranger.sign_in(EMAIL, "a wrong password").await?;
        assert_eq!((wrong.status, wrong.text()), (401, no_account.text()));
    }
    let throttled = stranger.sign_in(EMAIL, PASSWORD).await?;
    assert_eq!(throttled.status, 429);
    assert!(throttled.header("retry-after").parse::<u64>()? > 0);
    assert!(!is_signed_in(&stranger).await?);
    assert_eq!(known.sign_in(EMAIL, PASSWORD).await?.status, 200);
    Ok(())
}

#[tokio::test]
async fn sign_in_leads_on_only_within_the_console() -> Result<()> {
    let site = Site::start().await?;
    let browser = site.signed_in(EMAIL, Role::Viewer, None).await?;
    for (next, expected) in [
        ("/inbox?state=dead", "/inbox?state=dead"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("/a\r\nb", "/"),
    ] {
        let form = fields(&[("email", EMAIL), ("password", PASSWORD), ("next", next)]);
        assert_eq!(browser.act("sign-in", &form).await?.destination(), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_page_from_one_replica_posts_to_another() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    let first = site.signed_in(EMAIL, Role::Operator, Some("acme")).await?;
    assert!(first.page(&page_of(&message)).await?.contains(r#"action="/actions/requeue""#));

    let replica = site.another_replica().await?;
    assert_eq!(first.copy_at(&replica.url).act("requeue", &about(&message, &[])).await?.status, 200);
    assert_eq!(site.now(&message).await?.state, State::Pending);
    Ok(())
}
