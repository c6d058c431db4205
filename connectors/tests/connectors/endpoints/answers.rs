//! The log of attempts, which a plain webhook destination keeps too.

use postroom::{NoAnswer, Retention};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::outbox::{event, json};

fn to(url: &str) -> String {
    format!("kind = 'webhook'\nurl = '{url}'\nsecrets = ['whsec_bmV3']")
}

#[tokio::test]
async fn each_attempt_keeps_its_status_and_the_start_of_its_answer_until_retention_takes_them() -> Result<()> {
    let long = format!("po_number is required\0{}", "é".repeat(100_000));
    let (service, receiver) = (Service::new().await?, Customer::answering(422, &long).await?);
    let (stage, acme) = (&service.stage, service.tenant("acme"));
    let failed = stage.send(&to(&receiver.url), vec![event!("1", json("1"))]).await?.remove(0);
    receiver.answers(202, "thanks");
    acme.requeue(failed.id, failed.version, None).await?;
    let relay =
        toml::from_str::<DestinationConfig>(&format!("name = 'default'\n{}", to(&receiver.url)))?.relay().await?;
    stage.postroom.worker().relay(relay).run_once().await?;

    let log = acme.attempts(failed.id).await?;

    let kept: Vec<_> = log.iter().map(|one| (one.attempt, one.status, one.answer.as_deref())).collect();
    assert_eq!(kept, [(2, Some(202), Some("thanks")), (1, Some(422), Some(&long[..1024]))]);
    assert_eq!(service.count("select count(*) from postroom.audit where action = 'view_answer'").await?, 1);
    assert!(!failed.error.unwrap().contains("po_number"));

    let purge = Retention { purge_after: Some(Duration::ZERO), ..Retention::default() };
    stage.postroom.worker().retention(purge).run_once().await?;
    let kept: Vec<_> = acme.attempts(failed.id).await?.into_iter().map(|one| (one.status, one.answer)).collect();
    assert_eq!(kept, [(Some(202), None), (Some(422), None)]);
    stage
        .postroom
        .worker()
        .retention(Retention { drop_events_after: Some(Duration::ZERO), ..purge })
        .run_once()
        .await?;
    assert_eq!(service.count("select count(*) from postroom.answer").await?, 0);
    Ok(())
}

#[tokio::test]
async fn an_answer_that_never_ends_is_cut_off_and_still_counts() -> Result<()> {
    let (service, listener) = (Service::new().await?, TcpListener::bind("127.0.0.1:0").await?);
    let url = format!("http://{}/", listener.local_addr()?);
    let server = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        stream.read_u8().await?;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1000\r\n\r\nso far").await?;
        anyhow::Ok(stream)
    });

    let sent = service.stage.send(&to(&url), vec![event!("1", json("1"))]).await?.remove(0);

    let answer = service.tenant("acme").attempts(sent.id).await?.remove(0).answer;
    assert_eq!((sent.state, answer.as_deref()), (State::Completed, Some("so far")));
    server.await?.map(drop)
}

#[tokio::test]
async fn an_attempt_without_an_answer_says_why() -> Result<()> {
    let (service, hanging) = (Service::new().await?, Customer::hanging().await?);
    // Bound and not listening, so that it refuses and nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4()?;
    closed.bind("127.0.0.1:0".parse()?)?;
    let mut expected = Vec::new();
    for (url, why) in [
        (hanging.url.clone(), NoAnswer::Timeout),
        (format!("http://{}/", closed.local_addr()?), NoAnswer::Connection),
        (hanging.url.replace("http:", "https:"), NoAnswer::Tls),
    ] {
        expected.push((service.endpoints().add(&NewEndpoint::new(url)).await?.endpoint.id, why));
    }
    let _worker = service.start(LOOPBACK, Policy { deadline: Some(Duration::from_secs(2)), ..patient() }).await?;

    for (endpoint, why) in expected {
        let event = service.until_state(service.endpoints().test(endpoint, None).await?, State::Retryable).await?;

        let attempt = service.tenant("acme").attempts(event.id).await?.remove(0);
        assert_eq!((attempt.status, attempt.no_answer), (None, Some(why)), "{:?}", event.error);
    }
    Ok(())
}
