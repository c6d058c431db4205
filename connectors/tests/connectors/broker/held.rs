//! Held deliveries, at sizes that would be slow through a broker.

use anyhow::Result;
use futures_util::future::try_join_all;
use postroom::admin::{Channel, Grant, Principal, Role, Scope};
use postroom::{ConsumerName, NewReceipt};
use postroom_connectors::{IngressLimits, Sources};
use tokio_util::sync::CancellationToken;

use crate::outbox::json;
use crate::stage::{Stage, until};

/// Gives a tenant these numbers, as a source with two consumers would. Each is under one of seven keys.
async fn deliver(stage: &Stage, tenant: &str, numbers: std::ops::Range<u32>) -> Result<()> {
    let consumers: [ConsumerName; 2] = ["billing".parse()?, "mail".parse()?];
    let receipt = |number: u32| {
        let receipt = NewReceipt::builder().tenant(tenant).source("orders").consumer("billing").event_type("paid");
        receipt.message_id(number.to_string()).ordering_key((number % 7).to_string()).payload(json("{}")).build()
    };
    let deliveries = numbers.map(receipt).collect::<Result<Vec<_>, _>>()?;
    let results = stage.postroom.ingress().accept_or_hold(&deliveries, &consumers).await?;
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}

async fn set_cap(stage: &Stage, tenant: &str, cap: Option<i64>) -> Result<()> {
    Ok(stage.admin().for_tenant(&tenant.parse()?)?.set_backlog_cap(cap).await?)
}

#[tokio::test]
async fn replicas_accept_held_deliveries_once_and_in_order_while_more_arrive() -> Result<()> {
    let stage = Stage::new().await?;
    set_cap(&stage, "acme", Some(15)).await?;
    deliver(&stage, "acme", 0..200).await?;
    // A rebalance delivers some of them again.
    deliver(&stage, "acme", 150..400).await?;
    assert_eq!(stage.receipts().await?.len(), 16);

    let tenant = "acme".parse()?;
    let replica = async |_| {
        let drain = async || {
            stage.postroom.ingress().accept_held(&tenant).await?;
            Ok((stage.receipts().await?.len() >= 1200).then_some(()))
        };
        until("every receipt", drain).await
    };
    let source = async {
        for start in (400..600).step_by(20) {
            set_cap(&stage, "acme", (start < 580).then_some(i64::from(start - 390) * 5)).await?;
            deliver(&stage, "acme", start..start + 20).await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(try_join_all((0..3).map(replica)), source)?;

    let lines = sqlx::query_scalar::<_, Vec<i32>>(
        "select array_agg(e.message_id::integer order by w.place nulls first)
         from postroom.work w join postroom.envelope e using (id)
         group by w.queue, w.ordering_key",
    );
    let lines = lines.fetch_all(&stage.observer).await?;
    assert_eq!((lines.len(), lines.concat().len()), (14, 1200));
    assert!(lines.iter().all(|line| line.is_sorted()), "{lines:?}");
    Ok(())
}

#[tokio::test]
async fn what_a_removed_source_held_is_still_accepted() -> Result<()> {
    let stage = Stage::new().await?;
    set_cap(&stage, "acme", Some(2)).await?;
    deliver(&stage, "acme", 0..5).await?;
    let sources = Sources::new(&stage.postroom, Vec::new(), IngressLimits::default()).await?;
    let shutdown = CancellationToken::new();
    let running = tokio::spawn(sources.run(shutdown.clone()));

    set_cap(&stage, "acme", None).await?;

    assert_eq!(stage.wait_for_receipts(10).await?.len(), 10);
    shutdown.cancel();
    Ok(running.await?)
}

#[tokio::test]
async fn operators_see_what_is_held_for_their_own_tenants_and_health_reports_a_long_wait() -> Result<()> {
    let stage = Stage::new().await?;
    for (tenant, count) in [("acme", 4), ("globex", 3)] {
        set_cap(&stage, tenant, Some(2)).await?;
        deliver(&stage, tenant, 0..count).await?;
    }
    let check = async || {
        let checks = stage.admin().health().await?.checks;
        anyhow::Ok(checks.into_iter().find(|check| check.name.contains("held")).expect("it is listed"))
    };
    assert!(check().await?.passed);

    let age = "update postroom.held set held_at = now() - interval '6 minutes' where tenant = 'acme'";
    sqlx::query(age).execute(&stage.observer).await?;

    let finding = check().await?.finding;
    assert!(finding.contains("acme (3 from orders)") && !finding.contains("globex"), "{finding}");
    let viewer = Principal::new(
        "viewer",
        Channel::Library,
        vec![Grant { scope: Scope::Tenant("globex".parse()?), role: Role::Viewer }],
    );
    let seen = stage.postroom.admin(viewer).held_counts().await?;
    assert!(seen.iter().map(|it| (it.tenant.as_str(), it.count)).eq([("globex", 2)]));
    Ok(())
}

#[tokio::test]
async fn a_resend_with_other_bytes_is_compared_at_once_unless_it_is_large() -> Result<()> {
    let stage = Stage::new().await?;
    let (ingress, consumers) = (stage.postroom.ingress(), ["billing".parse()?]);
    let large = format!("[{}1]", "1,".repeat(50_000));
    let mut deliveries = Vec::new();
    for (id, payload) in [("small", "1"), ("large", &large), ("small", "1.0"), ("large", &format!("{large} "))] {
        let receipt = NewReceipt::builder().tenant("acme").source("orders").consumer("billing").event_type("paid");
        deliveries.push(receipt.message_id(id).payload(json(payload)).build()?);
    }
    let duplicates =
        || sqlx::query_scalar::<_, i64>("select count(*) from postroom.duplicate").fetch_one(&stage.observer);

    ingress.accept_or_hold(&deliveries, &consumers).await?;

    assert_eq!((duplicates().await?, stage.admin().held_counts().await?[0].count), (1, 1));
    assert!(ingress.accept_held(&"acme".parse()?).await?);
    assert_eq!((duplicates().await?, stage.admin().held_counts().await?.len()), (2, 0));
    Ok(())
}
