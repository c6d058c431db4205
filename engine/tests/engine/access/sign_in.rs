//! Guessing, throttling and sessions.

use chrono::{TimeDelta, Utc};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use postroom::access::{Attempt, ClientAddr, Session, SignIn};
use postroom::admin::{AuditFilter, Paging};

use super::{OPS, Office, RIGHT, WRONG};
use crate::kit::*;

#[tokio::test]
async fn a_wrong_password_and_an_unknown_address_get_the_same_answers() -> Result<()> {
    let office = Office::new().await?;
    assert!(office.sign_in(" OPS@Example.com ", RIGHT).await.is_some());

    for email in [OPS, "nobody@example.com"] {
        let answers = join_all((0..14).map(|_| office.attempt(email, WRONG, "192.0.2.9", None))).await;
        assert_eq!(answers.iter().filter(|answer| matches!(answer, SignIn::Refused)).count(), 10);
        assert_eq!(answers.iter().filter(|answer| matches!(answer, SignIn::Throttled { .. })).count(), 4);
    }

    let failures = AuditFilter::default().action("sign_in_failed".to_owned());
    let actors: Vec<_> =
        office.root.audit(&failures, Paging::default()).await?.items.into_iter().map(|row| row.actor).collect();
    assert_eq!(actors, [["unknown"; 10], [OPS; 10]].concat());
    Ok(())
}

#[tokio::test]
async fn a_stranger_cannot_lock_an_operator_out() -> Result<()> {
    let office = Office::new().await?;
    let SignIn::Granted { device, .. } = office.attempt(OPS, RIGHT, "2001:db8::1", None).await else {
        panic!("refused")
    };

    for network in 0..5 {
        for host in 1..=10 {
            office.attempt(OPS, WRONG, &format!("2001:db8:{network}::{host}"), None).await;
        }
    }

    assert!(matches!(office.attempt(OPS, RIGHT, "2001:db8::99", None).await, SignIn::Throttled { .. }));
    assert!(matches!(
        office.attempt(OPS, RIGHT, "2001:db8::1", Some(&"made up".into())).await,
        SignIn::Throttled { .. }
    ));
    assert!(matches!(office.attempt(OPS, RIGHT, "2001:db8::1", Some(&device)).await, SignIn::Granted { .. }));
    assert!(matches!(office.attempt(OPS, RIGHT, "198.51.100.1", None).await, SignIn::Granted { .. }));
    // While the account is under attack, a fresh network gets only two guesses.
    for _ in 0..2 {
        assert!(matches!(office.attempt(OPS, WRONG, "198.51.100.2", None).await, SignIn::Refused));
    }
    assert!(matches!(office.attempt(OPS, WRONG, "198.51.100.2", None).await, SignIn::Throttled { .. }));

    office.world.as_superuser("update postroom.password_attempt set expires_at = now()").await?;
    assert!(matches!(office.attempt(OPS, RIGHT, "2001:db8::99", None).await, SignIn::Granted { .. }));
    Ok(())
}

#[tokio::test]
async fn one_network_cannot_try_account_after_account() -> Result<()> {
    let office = Office::new().await?;
    for n in 0..100 {
        assert!(matches!(office.attempt(&format!("{n}@example.com"), WRONG, "192.0.2.9", None).await, SignIn::Refused));
    }
    assert!(matches!(office.attempt(OPS, RIGHT, "192.0.2.9", None).await, SignIn::Throttled { .. }));
    Ok(())
}

#[tokio::test]
async fn a_flood_from_one_network_leaves_room_for_a_new_browser_at_another() -> Result<()> {
    let office = Office::new().await?;
    let (access, password) = (office.world.postroom.access(), WRONG.into());
    let client = ClientAddr("203.0.113.7".parse()?);
    let emails: Vec<_> = (0..100).map(|n| format!("{n}@example.com")).collect();
    let guess = |email| access.sign_in(Attempt { email, password: &password, client, device: None });
    let mut guesses: FuturesUnordered<_> = emails.iter().map(|email| guess(email)).collect();

    while !matches!(guesses.next().await.expect("one is turned away"), Err(postroom::Error::Overloaded)) {}

    let (answer, _) = tokio::join!(office.attempt(OPS, RIGHT, "203.0.113.8", None), guesses.count());
    assert!(matches!(answer, SignIn::Granted { .. }));
    Ok(())
}

#[tokio::test]
async fn a_session_expires_and_a_late_save_does_not_revive_it() -> Result<()> {
    let office = Office::new().await?;
    let sessions = office.world.postroom.access().sessions();
    let lasting = |hours| Session { data: b"state".to_vec(), expires_at: Utc::now() + TimeDelta::hours(hours) };

    assert!(sessions.create(b"one", &lasting(1)).await?);
    assert!(!sessions.create(b"one", &lasting(1)).await?);
    assert_eq!(sessions.load(b"one").await?.unwrap().data, b"state");
    sessions.save(b"one", &lasting(-1)).await?;
    assert!(sessions.load(b"one").await?.is_none());

    sessions.create(b"two", &lasting(1)).await?;
    sessions.delete(b"two").await?;
    sessions.save(b"two", &lasting(1)).await?;
    assert!(sessions.load(b"two").await?.is_none());
    Ok(())
}
