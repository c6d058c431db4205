//! The guard, against this test's own server. The engine's unit tests cover the other addresses.

use postroom::NoAnswer;

use super::*;

#[tokio::test]
async fn a_private_address_is_neither_added_nor_dialled_unless_its_network_is_listed() -> Result<()> {
    let (service, customer) = (Service::new().await?, Customer::answering(200, "internal").await?);
    let urls = ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"].map(|host| customer.url.replace("127.0.0.1", host));
    for url in &urls {
        service.endpoints().add(&NewEndpoint::new(url)).await?;
    }

    let worker = service.start("", patient()).await?;
    let deliveries = service.tenant("acme").deliveries(service.emit(1).await?).await?;

    for (url, delivery) in urls.iter().zip(&deliveries) {
        assert_eq!(field_of(service.endpoints().add(&NewEndpoint::new(url)).await), "url");
        service.until_state(delivery.id, State::Retryable).await?;
        assert_eq!(service.endpoints().delivery(delivery.id).await?.no_answer, Some(NoAnswer::PrivateAddress));
    }
    assert_eq!((deliveries.len(), customer.requests().len()), (3, 0));

    worker.shutdown().await;
    let _worker = service.start(LOOPBACK, patient()).await?;
    let by_name = &deliveries[1];
    service.until_state(service.endpoints().test(by_name.endpoint, None).await?, State::Completed).await?;
    Ok(())
}

#[tokio::test]
async fn a_redirect_is_not_followed() -> Result<()> {
    let (service, target) = (Service::new().await?, Customer::answering(200, "internal").await?);
    let (listener, to) = (TcpListener::bind("127.0.0.1:0").await?, target.url.clone());
    service.endpoints().add(&NewEndpoint::new(format!("http://{}/", listener.local_addr()?))).await?;
    let app = axum::Router::new().fallback(async move || axum::response::Redirect::temporary(&to));
    tokio::spawn(axum::serve(listener, app).into_future());
    let _worker = service.start(LOOPBACK, patient()).await?;

    let event = service.until_state(service.emit(1).await?, State::Retryable).await?;

    assert_eq!((event.cause.as_deref(), target.requests().len()), (Some("HTTP 307"), 0));
    Ok(())
}
