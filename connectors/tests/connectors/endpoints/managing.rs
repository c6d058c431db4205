use std::collections::BTreeMap;

use postroom::Error;
use postroom::admin::{Channel, EndpointChange, ExposeSecret, Grant, Paging, Principal, Role, Scope, SecretString};
use serde_json::json;

use super::*;
use crate::webhook::libraries;

fn header(name: &str, value: &str) -> BTreeMap<String, SecretString> {
    [(name.into(), value.into())].into()
}

#[tokio::test]
#[ignore = "needs the senders' libraries from tests/tools/install"]
async fn after_a_rotation_both_secrets_verify_until_the_day_ends_or_the_old_one_is_revoked() -> Result<()> {
    let (service, customer) = (Service::new().await?, Customer::answering(204, "").await?);
    let _worker = service.start(LOOPBACK, eager()).await?;
    let endpoints = service.endpoints();
    let first = endpoints.add(&NewEndpoint::new(&customer.url)).await?;
    let verifies = async |secrets: [&SecretString; 2]| -> Result<Vec<Value>> {
        service.until_state(service.emit(1).await?, State::Completed).await?;
        let (headers, body) = customer.requests().pop().unwrap();
        let headers: BTreeMap<_, _> =
            headers.iter().map(|(name, value)| (name.as_str(), value.to_str().ok())).collect();
        let mut verdicts = Vec::new();
        for secret in secrets {
            let job = json!({"secret": secret.expose_secret(), "headers": headers, "body": str::from_utf8(&body)?});
            verdicts.push(libraries::call("verify", job).await?["verified"].take());
        }
        Ok(verdicts)
    };

    let second = endpoints.rotate(first.endpoint.id, first.endpoint.version, None, false).await?;
    assert_eq!(verifies([&first.secret, &second.secret]).await?, [true, true]);

    sqlx::query("update postroom.endpoint set old_secret_until = now()").execute(&service.stage.observer).await?;
    assert_eq!(verifies([&first.secret, &second.secret]).await?, [false, true]);

    let third = endpoints.rotate(first.endpoint.id, second.endpoint.version, None, true).await?;
    assert_eq!(verifies([&second.secret, &third.secret]).await?, [false, true]);
    Ok(())
}

#[tokio::test]
async fn a_change_reaches_the_backlog_and_no_secret_is_stored_in_the_clear() -> Result<()> {
    let service = Service::new().await?;
    let (old, new) = (Customer::answering(204, "").await?, Customer::answering(401, "bad key hunter2hunter2").await?);
    let issued = service.endpoints().add(&NewEndpoint::new(&old.url).headers(header("X-Old", "1"))).await?;
    let (id, seen, event) = (issued.endpoint.id, issued.endpoint.version, service.emit(1).await?);

    let change =
        EndpointChange::default().url(new.url.clone()).headers(header("Authorization", "Bearer hunter2hunter2\n"));
    let changed = service.endpoints().change(id, seen, &change).await?;

    assert_eq!(changed.header_names, ["authorization"]);
    assert!(matches!(service.endpoints().change(id, seen, &change).await, Err(Error::Refused(_))));
    let _worker = service.start(LOOPBACK, patient()).await?;
    service.until_state(event, State::Retryable).await?;
    let (headers, _) = &new.requests()[0];
    assert_eq!((headers["authorization"].to_str()?, headers.get("x-old")), ("Bearer hunter2hunter2", None));
    assert_eq!(service.tenant("acme").attempts(event).await?[0].answer.as_deref(), Some("bad key [hidden]"));
    let stored = "select concat(p, encode(p.secret, 'escape'), encode(p.secret_headers, 'escape'), (select array_agg(a) from postroom.audit a))
                  from postroom.endpoint p";
    let stored: String = sqlx::query_scalar(stored).fetch_one(&service.stage.observer).await?;
    assert!(!stored.contains("hunter2") && !stored.contains(&issued.secret.expose_secret()[6..]), "{stored}");
    Ok(())
}

#[tokio::test]
async fn a_worker_with_the_wrong_key_sends_nothing_and_blames_no_endpoint() -> Result<()> {
    let (mut service, customer) = (Service::new().await?, Customer::answering(204, "").await?);
    let (endpoint, event) = (service.add(&customer).await?, service.emit(1).await?);

    service.stage.postroom = service.stage.postroom.with_secret_key(None);
    assert!(service.start(LOOPBACK, patient()).await.unwrap_err().to_string().contains("POSTROOM_SECRET_KEY"));
    service.stage.postroom = service.stage.postroom.with_secret_key(Some(SecretKey::generate()));
    let _worker = service.start(LOOPBACK, patient()).await?;

    assert!(service.until_state(event, State::Retryable).await?.error.unwrap().contains("POSTROOM_SECRET_KEY"));
    assert_eq!((customer.requests().len(), service.endpoints().get(endpoint.id).await?.failing_since), (0, None));
    Ok(())
}

#[tokio::test]
async fn bad_input_is_refused_with_its_field_and_is_not_quoted() -> Result<()> {
    let service = Service::new().await?;
    let good = || NewEndpoint::new("http://127.0.0.1:1/hooks");
    let mut cases = Vec::new();
    let long = format!("http://127.0.0.1:1/{}", "a".repeat(2048));
    for url in
        ["", "hunter2", "ftp://127.0.0.1/", "http://u:hunter2@127.0.0.1/", "http://127.0.0.1/a\nb", "http://\0", &long]
    {
        cases.push(("url", NewEndpoint::new(url)));
    }
    for (name, value) in
        [("Host", "hunter2"), ("webhook-id", "1"), ("postroom-x", "1"), ("a: hunter2", ""), ("a", "hunter2\nb: 1")]
    {
        cases.push(("headers", good().headers(header(name, value))));
    }
    for secret in ["hunter2", "whsec_hunter2", "whsec_bmV3"] {
        cases.push(("secret", good().secret(SecretString::from(secret))));
    }
    cases.push(("description", good().description("a\0".to_owned())));
    cases.push(("destination", good().destination("default".parse::<postroom::DestinationName>()?)));

    for (field, new) in cases {
        assert_eq!(field_of(service.endpoints().add(&new).await), field, "{new:?}");
    }
    assert_eq!(service.count("select count(*) from postroom.endpoint").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_viewer_sees_no_path_or_answer_and_an_operator_changes_no_setting() -> Result<()> {
    let (service, customer) = (Service::new().await?, Customer::answering(400, "po_number is required").await?);
    let (endpoint, event) = (service.add(&customer).await?, service.emit(1).await?);
    let _worker = service.start(LOOPBACK, patient()).await?;
    service.until_state(event, State::Retryable).await?;
    let acme = |role| -> Result<TenantAdmin> {
        let grants = vec![Grant { scope: Scope::Tenant("acme".parse()?), role }];
        Ok(service.stage.postroom.admin(Principal::new("staff", Channel::Api, grants)).for_tenant(&"acme".parse()?)?)
    };
    let (viewer, operator) = (acme(Role::Viewer)?, acme(Role::Operator)?.endpoints());

    let attempt = viewer.attempts(event).await?.remove(0);
    assert_eq!(
        (attempt.status, attempt.answer, viewer.endpoints().get(endpoint.id).await?.url),
        (Some(400), None, None)
    );
    let refusals = [
        viewer.endpoints().test(endpoint.id, None).await.err(),
        operator.add(&NewEndpoint::new(&customer.url)).await.err(),
        operator.change(endpoint.id, endpoint.version, &EndpointChange::default()).await.err(),
        operator.rotate(endpoint.id, endpoint.version, None, false).await.err(),
        operator.remove(endpoint.id, endpoint.version).await.err(),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Some(Error::Forbidden(_)))), "{refusals:?}");
    operator.disable(endpoint.id, endpoint.version, Some("it floods us")).await?;
    Ok(())
}

#[tokio::test]
async fn removing_an_endpoint_discards_its_backlog_and_what_commits_afterwards() -> Result<()> {
    let (service, customer) = (Service::new().await?, Customer::answering(204, "").await?);
    let endpoint = service.add(&customer).await?;
    service.emit_for("acme", "order.paid", "7", 1).await?;
    let parked = service.emit_for("acme", "order.paid", "7", 2).await?;
    let mut open = service.stage.postroom.pool().begin().await?;
    let emit = sqlx::query_scalar("select postroom.emit('acme', 'order', '8', 't', '3', destination => 'customers')");
    let late: Id = emit.fetch_one(&mut *open).await?;

    service.endpoints().remove(endpoint.id, endpoint.version).await?;

    let _worker = service.start(LOOPBACK, eager()).await?;
    service.until_state(parked, State::Discarded).await?;
    open.commit().await?;
    service.until_state(late, State::Discarded).await?;
    assert!(
        customer.requests().is_empty() && service.endpoints().list(None, Paging::default()).await?.items.is_empty()
    );
    assert_eq!(
        service.count("select count(secret) + (select count(*) from postroom.work) from postroom.endpoint").await?,
        0
    );
    Ok(())
}
