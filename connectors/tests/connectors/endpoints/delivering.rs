use postroom::admin::{Filter, NewEndpoint, Paging, Replay};
use postroom::{Kind, State};

use super::*;
use crate::outbox::{event, json};

#[tokio::test]
async fn an_event_goes_to_its_own_tenants_subscribers_in_order_under_one_id() -> Result<()> {
    let service = Service::new().await?;
    let mut customers = Vec::new();
    for (tenant, types) in [("acme", "*"), ("acme", "invoice.*"), ("acme", "invoice, order.paid"), ("globex", "*")] {
        let customer = Customer::answering(204, "").await?;
        service.tenant(tenant).endpoints().add(&NewEndpoint::new(&customer.url).event_types(types.parse()?)).await?;
        customers.push(customer);
    }
    let first = service.emit_for("acme", "invoice.sent", "7", 1).await?;
    for (tenant, event_type, number) in [("acme", "order.paid", 2), ("acme", "invoice.paid", 3), ("globex", "x", 4)] {
        service.emit_for(tenant, event_type, "7", number).await?;
    }
    let late = Customer::answering(204, "").await?;
    service.add(&late).await?;

    let _worker = service.start(LOOPBACK, eager()).await?;
    service.until_drained().await?;

    let got: Vec<_> = customers.iter().chain([&late]).map(Customer::numbers).collect();
    assert_eq!(got, [vec![1, 2, 3], vec![1, 3], vec![2], vec![4], vec![]]);
    assert!(customers[..2].iter().all(|customer| customer.requests()[0].0["webhook-id"] == first.to_string()));
    let deliveries = service.tenant("acme").deliveries(first).await?;
    assert_eq!(deliveries.iter().map(|one| (one.event, one.status)).collect::<Vec<_>>(), [(first, Some(204)); 2]);
    let to_second = Filter::new(Kind::Event).endpoint(deliveries[0].endpoint);
    assert_eq!(service.tenant("acme").list(&to_second, Paging::default()).await?.items.len(), 2);
    Ok(())
}

#[tokio::test]
async fn an_event_that_nobody_wants_is_completed_and_a_repeated_one_is_not_sent_to_a_newer_endpoint() -> Result<()> {
    let (service, customer) = (Service::new().await?, Customer::answering(204, "").await?);
    let keyed = || -> Result<_> { Ok(vec![event!("7", json("1"), destination = "customers", idempotency_key = "k")]) };
    let unwanted = service.stage.emit(keyed()?).await?[0];
    service.add(&customer).await?;

    assert_eq!(service.stage.emit(keyed()?).await?, [unwanted]);

    let stored = service.tenant("acme").get(unwanted).await?;
    assert_eq!((stored.state, service.count("select count(*) from postroom.envelope").await?), (State::Completed, 1));
    // A replay looks for subscribers anew.
    service.tenant("acme").replay(unwanted, &Replay::new(stored.version, "r", "it signed up late")).await?;
    let _worker = service.start(LOOPBACK, eager()).await?;
    customer.until_it_has(1).await
}

#[tokio::test]
async fn endpoints_that_hang_or_fail_hold_up_no_other_of_the_same_tenant() -> Result<()> {
    let service = Service::new().await?;
    let (hanging, broken, healthy) =
        (Customer::hanging().await?, Customer::answering(500, "").await?, Customer::answering(200, "").await?);
    // More than the slots that any other queue grows to.
    for _ in 0..140 {
        service.add(&hanging).await?;
    }
    service.add(&broken).await?;
    service.add(&healthy).await?;
    let _worker = service.start(LOOPBACK, Policy { deadline: Some(Duration::from_secs(600)), ..patient() }).await?;

    service.emit_for("acme", "order.paid", "7", 0).await?;
    hanging.until_it_has(140).await?;
    for number in 1..4 {
        service.emit_for("acme", "order.paid", "7", number).await?;
    }
    service.emit(4).await?;

    healthy.until_it_has(5).await?;
    assert_eq!(healthy.numbers().into_iter().filter(|number| *number < 4).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(hanging.requests().len(), 140);
    Ok(())
}

#[tokio::test]
async fn a_destination_that_changes_its_kind_loses_no_event_and_sends_none_to_a_stranger() -> Result<()> {
    let service = Service::new().await?;
    let receiver = Customer::answering(204, "").await?;
    let plain = format!("name = 'customers'\nkind = 'webhook'\nurl = '{}'\nsecrets = ['whsec_bmV3']", receiver.url);
    let plain = toml::from_str::<DestinationConfig>(&plain)?.relay().await?;
    service.stage.postroom.worker().relay(plain.clone()).run_once().await?;
    let earlier = service.emit(1).await?;

    let _worker = service.start(LOOPBACK, eager()).await?;

    assert_eq!(service.until_state(earlier, State::Dead).await?.cause.as_deref(), Some("it has no endpoint"));
    service.add(&receiver).await?;
    let refused = service.stage.postroom.worker().relay(plain).run_once().await.unwrap_err().to_string();
    assert!(refused.contains("has customers' endpoints"), "{refused}");
    let claim = sqlx::query("select postroom.claim('customers', kind => 'event')");
    assert!(claim.execute(service.stage.postroom.pool()).await.unwrap_err().to_string().contains("endpoints"));
    Ok(())
}

#[tokio::test]
async fn purging_one_delivery_purges_those_of_the_same_event_and_their_answers() -> Result<()> {
    let service = Service::new().await?;
    let customer = Customer::answering(200, "it quotes the payload").await?;
    for _ in 0..3 {
        service.add(&customer).await?;
    }
    let _worker = service.start(LOOPBACK, eager()).await?;
    service.emit(1).await?;
    service.emit(2).await?;
    service.until_drained().await?;

    let last: Id =
        sqlx::query_scalar("select id from postroom.delivery where delivery_of is not null order by id desc")
            .fetch_one(&service.stage.observer)
            .await?;
    let version = service.tenant("acme").get(last).await?.version;
    service.tenant("acme").purge(last, version, "They asked").await?;

    assert_eq!(service.count("select count(*) from postroom.status where purged").await?, 3);
    assert_eq!(service.count("select count(*) from postroom.answer where body is not null").await?, 3);
    Ok(())
}
