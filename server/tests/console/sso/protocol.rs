//! Which answers of the provider are believed.

use anyhow::Result;
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::Sha256;

use super::provider::Provider;
use super::{Company, arrive, is_signed_in};
use crate::site::Site;

const UNVERIFIED: &str = "could not be verified";
const FOREIGN: &str = "did not start in this browser";

fn admin() -> Value {
    json!({ "groups": ["platform"] })
}

#[tokio::test]
async fn a_token_with_a_wrong_nonce_audience_or_issuer_or_past_its_expiry_signs_nobody_in() -> Result<()> {
    let company = Company::start("").await?;

    for (claim, wrong) in [
        ("nonce", json!("of another sign-in")),
        ("nonce", Value::Null),
        ("aud", json!("another-client")),
        ("aud", json!(["postroom", "another-client"])),
        ("iss", json!(format!("{}/another-realm", company.provider.issuer))),
        ("exp", json!(Utc::now().timestamp() - 1)),
    ] {
        let mut claims = admin();
        claims[claim] = wrong;
        assert!(company.refusal(claims).await?.contains(UNVERIFIED), "{claim}");
    }

    assert!(company.roles().await?.is_empty());
    company.sign_in(admin()).await?;
    Ok(())
}

#[tokio::test]
async fn a_rotated_key_works_at_once_and_the_withdrawn_one_or_none_does_not() -> Result<()> {
    let company = Company::start("").await?;
    company.sign_in(admin()).await?;

    company.provider.behaviour().published_key = 1;
    for signing_key in [Some(0), None] {
        company.provider.behaviour().signing_key = signing_key;
        assert!(company.refusal(admin()).await?.contains(UNVERIFIED), "{signing_key:?}");
    }

    company.provider.behaviour().signing_key = Some(1);
    company.sign_in(admin()).await?;
    Ok(())
}

#[tokio::test]
async fn a_code_works_once_and_only_in_the_browser_and_under_the_state_that_asked_for_it() -> Result<()> {
    let company = Company::start("").await?;
    let (browser, other) = (company.site.browser(), company.site.browser());
    let (back, others) = (company.depart(&browser, &admin()).await?, company.depart(&other, &admin()).await?);
    let (code, _) = back.split_once("&state=").unwrap();

    assert!(arrive(&other, &back).await?.contains(FOREIGN));
    for address in [code.to_owned(), format!("{code}&state=made-up")] {
        assert!(arrive(&browser, &address).await?.contains(FOREIGN));
    }
    assert!(!is_signed_in(&browser).await? && !is_signed_in(&other).await?);

    // Under the other browser's own state, its PKCE verifier does not fit the code.
    let stolen = company.depart(&browser, &admin()).await?;
    let swapped =
        format!("{}&state={}", stolen.split_once("&state=").unwrap().0, others.split_once("&state=").unwrap().1);
    assert!(arrive(&other, &swapped).await?.contains(UNVERIFIED));

    let copy = browser.copy_at(&browser.origin);
    assert_eq!(browser.get(&back).await?.header("location"), "/inbox");
    assert!(arrive(&copy, &back).await?.contains(UNVERIFIED));
    assert!(is_signed_in(&browser).await? && !is_signed_in(&copy).await? && !is_signed_in(&other).await?);
    Ok(())
}

#[tokio::test]
async fn one_replica_finishes_what_another_began_and_leads_on_only_within_the_console() -> Result<()> {
    let company = Company::start("").await?;
    let replica = company.site.replica_with(&company.provider.config(""), company.site.database.url()).await?;
    let browser = company.site.browser();

    let departure = browser.get("/sign-in/provider?next=//other.example").await?;
    let cookie = departure.header("set-cookie");
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");
    let back = company.provider.authorize(departure.header("location"), &admin())?;
    let moved = browser.copy_at(&replica.url);

    assert_eq!(moved.get(&back).await?.header("location"), "/");
    assert!(is_signed_in(&moved.copy_at(&browser.origin)).await?);
    Ok(())
}

#[tokio::test]
async fn the_providers_refusal_is_shown_as_text() -> Result<()> {
    let company = Company::start("").await?;
    let browser = company.site.browser();
    let back = company.depart(&browser, &admin()).await?;

    let refused = back.replace("?code=", "?error=access_denied&error_description=%3Cb%3Enot+assigned&other=");
    let page = arrive(&browser, &refused).await?;

    assert!(page.contains("access_denied, &lt;b&gt;not assigned"), "{page}");
    Ok(())
}

#[tokio::test]
async fn groups_that_the_token_lacks_come_from_user_info_if_that_is_about_the_same_person() -> Result<()> {
    let company = Company::start("groups_claim = '/realm_access/roles'").await?;
    assert!(company.refusal(admin()).await?.contains("sent no claim named"));
    let about = |subject| Some(json!({ "sub": subject, "realm_access": { "roles": ["postroom:acme:viewer"] } }));

    company.provider.behaviour().user_info = about("2");
    assert!(company.refusal(json!({})).await?.contains(UNVERIFIED));

    company.provider.behaviour().user_info = about("1");
    company.sign_in(json!({})).await?;
    assert_eq!(company.roles().await?, ["viewer on acme"]);
    Ok(())
}

#[tokio::test]
async fn a_replica_starts_and_takes_webhooks_while_the_provider_is_down() -> Result<()> {
    let provider = Provider::start().await?;
    provider.behaviour().down = true;
    let source = "[[source]]\nname = 'github'\nkind = 'github'\ntenant = 'acme'\nsecrets = ['s']\nconsumers = ['a']";
    let company = Company { site: Site::configured(&(provider.config("") + source)).await?, provider };
    let browser = company.site.browser();

    let signature = hex::encode(Hmac::<Sha256>::new_from_slice(b"s")?.chain_update("{}").finalize().into_bytes());
    let hook = browser.request(Method::POST, "/hooks/github").header("content-type", "application/json").body("{}");
    let hook = hook.header("x-github-event", "ping").header("x-github-delivery", "1");
    assert_eq!(browser.send(hook.header("x-hub-signature-256", format!("sha256={signature}"))).await?.status, 202);
    assert!(arrive(&browser, "/sign-in/provider").await?.contains("cannot be reached"));

    company.provider.behaviour().down = false;
    let recovered = async {
        while browser.get("/sign-in/provider").await?.header("location").starts_with("/sign-in") {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        company.sign_in(admin()).await
    };
    let signed_in = tokio::time::timeout(std::time::Duration::from_secs(60), recovered).await??;

    company.provider.behaviour().down = true;
    assert!(is_signed_in(&signed_in).await?);
    Ok(())
}
