//! What an operator of one tenant, and a viewer, can learn.

use anyhow::Result;
use postroom::admin::{Paging, Role, RunAction, RunRequest};
use postroom::{Kind, NewEvent, Payload};
use uuid::Uuid;

use crate::browser::{Answer, about, fields, page_of, payload_of};
use crate::site::Site;

/// An answer without what differs between any two: the script nonce, the id that was asked for, and how far the audit
/// is sealed.
fn likeness(answer: &Answer, id: &str) -> (u16, String) {
    let mut text = answer.text().replace(answer.nonce().unwrap_or("no nonce"), "").replace(id, "");
    if let Some(start) = text.find("Sealed up to") {
        text.replace_range(start..start + text[start..].find("</p>").unwrap(), "");
    }
    (answer.status, text)
}

#[tokio::test]
async fn another_tenants_id_looks_like_one_that_does_not_exist() -> Result<()> {
    let site = Site::start().await?;
    let theirs = site.dead("acme", "secret-1").await?;
    let their_run = site.admin.preview_run(&RunRequest::new(RunAction::Requeue, Kind::Receipt)).await?.id;
    site.dead("globex", "own-1").await?;
    let globex = site.signed_in("admin@globex.test", Role::Admin, Some("globex")).await?;
    let nothing = Uuid::now_v7();
    // Otherwise its banner could appear between the two rounds.
    while site.admin.incidents(Some(&"globex".parse()?), None, Paging::default()).await?.items.is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }

    let mut seen = Vec::new();
    for (id, run) in [(theirs.id, their_run), (nothing.into(), nothing.into())] {
        let (name, run) = (id.to_string(), run.to_string());
        let mut answers = Vec::new();
        for tenant in ["acme", "globex"] {
            let mut message = theirs.clone();
            (message.id, message.tenant) = (id, tenant.parse()?);
            let conflict = format!("{}&conflict=1", payload_of(&message));
            for address in [page_of(&message), payload_of(&message), conflict] {
                answers.extend([globex.get(&address).await?, globex.poll(&address).await?]);
            }
            for action in ["requeue", "discard", "replay"] {
                answers.push(globex.act(action, &about(&message, &[("reason", "why"), ("request_id", "1")])).await?);
            }
        }
        assert!(answers.iter().all(|answer| answer.status == 404));

        let picked = format!("{id}@3");
        let picked = fields(&[("action", "requeue"), ("filter[kind]", "receipt"), ("picked[]", &picked)]);
        answers.push(globex.act("preview-picked", &picked).await?);
        assert_eq!(answers.last().map(|answer| answer.status), Some(409));
        for address in [
            format!("/search?q={id}"),
            format!("/audit?subject={id}"),
            format!("/audit/export?format=csv&subject={id}"),
        ] {
            answers.push(globex.get(&address).await?);
        }
        let mut likenesses: Vec<_> = answers.iter().map(|answer| likeness(answer, &name)).collect();
        likenesses.push(likeness(&globex.get(&format!("/runs/{run}")).await?, &run));
        for action in ["start-run", "pause-run", "resume-run", "cancel-run"] {
            likenesses.push(likeness(&globex.act(action, &fields(&[("run", &run), ("reason", "why")])).await?, &run));
        }
        seen.push(likenesses);
    }
    for (real, imagined) in seen[0].iter().zip(&seen[1]) {
        assert_eq!(real, imagined);
    }
    Ok(())
}

#[tokio::test]
async fn no_page_shows_anything_of_another_tenant() -> Result<()> {
    let site = Site::start().await?;
    site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;
    site.dead("acme", "acme-secret").await?;
    let event = NewEvent::builder().tenant("acme").aggregate_type("order").aggregate_id("acme-order");
    let mut tx = site.postroom.pool().begin().await?;
    postroom::emit(&mut tx, event.event_type("paid").payload(Payload::raw_json("{}")).build()?).await?;
    tx.commit().await?;
    site.admin.for_tenant(&"acme".parse()?)?.pause(None, "acme is moving", None).await?;
    let run = site.admin.preview_run(&RunRequest::new(RunAction::Requeue, Kind::Receipt)).await?;
    site.admin.start_run(run.id, "acme asked").await?;
    let incident = loop {
        match site.admin.incidents(None, None, Paging::default()).await?.items.pop() {
            Some(incident) => break incident.id,
            None => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    };

    let everyones = site.signed_in("admin@site.test", Role::Admin, None).await?;
    let globex = site.signed_in("admin@globex.test", Role::Admin, Some("globex")).await?;
    for page in ["/", "/inbox", "/outbox", "/failures", "/runs", "/audit", "/audit/export?format=jsonl", "/access"] {
        assert!(everyones.page(page).await?.contains("acme"), "{page}");
        assert!(!globex.page(page).await?.contains("acme"), "{page}");
    }
    for page in
        ["/?", "/inbox?", "/failures?", "/audit?", "/audit/export?format=csv&", "/search/payloads?kind=receipt&text=x&"]
    {
        let (real, imagined) =
            (globex.get(&format!("{page}tenant=acme")).await?, globex.get(&format!("{page}tenant=none")).await?);
        assert_eq!((real.status, likeness(&real, "acme")), (404, likeness(&imagined, "acme")), "{page}");
    }
    assert!(everyones.page("/incidents").await?.contains("acme") && !globex.page("/incidents").await?.contains("acme"));
    for page in [format!("/incidents/{incident}"), format!("/incidents/{incident}/export?rows=tenants&format=csv")] {
        assert!(everyones.page(&page).await?.contains("acme"), "{page}");
        assert_eq!(globex.get(&page).await?.status, 404, "{page}");
    }
    assert_eq!(globex.get("/health").await?.status, 403);
    Ok(())
}

#[tokio::test]
async fn a_viewer_gets_no_payload_and_no_error_text() -> Result<()> {
    let site = Site::start().await?;
    let message = site.dead("acme", "pay-1").await?;
    let viewer = site.signed_in("viewer@acme.test", Role::Viewer, Some("acme")).await?;
    let operator = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;

    for page in [page_of(&message), "/inbox?tenant=acme".to_owned()] {
        assert!(operator.page(&page).await?.contains("was declined"));
        let html = viewer.page(&page).await?;
        assert!(html.contains("pay-1") && !html.contains("was declined") && !html.contains("\"4242\""));
    }
    for page in [&payload_of(&message), "/search/payloads?tenant=acme&kind=receipt&text=4242", "/access"] {
        assert_eq!(viewer.get(page).await?.status, 403, "{page}");
    }
    Ok(())
}
