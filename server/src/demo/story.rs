//! What has happened before the visitor signs in.
//!
//! The thousands go in through the engine's batch accept, to save time. The single mishaps, like
//! the live traffic afterwards, come over HTTP.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use postroom::admin::{Admin, Channel, Counts, Paging, Principal, Replay, RunAction, RunRequest, TenantAdmin};
use postroom::{Id, Kind, Postroom};
use serde_json::json;

use super::history;
use super::sales::{self, Delivery, Sale, TENANTS};
use super::senders::Senders;
use super::welcome::{ADMIN, OPERATOR};

pub const NOISY_TENANT: &str = "gadget-barn";
const REFUSED_ORDERS: usize = 24;
const PAST_SALES: usize = 1200;
const FAILED_PAYMENTS: usize = 2400;
const RECOUNTS: usize = 900;

pub struct Story<'a> {
    pub postroom: &'a Postroom,
    pub admin: &'a Admin,
    pub senders: &'a Senders,
}

impl Story<'_> {
    /// The start of the incident that is resolved by the time the visitor looks.
    pub async fn refused_orders(&self) -> Result<()> {
        // None of these numbers fails its first attempt in the next build, which would stop the recovery in its sample.
        let sales =
            (1..=REFUSED_ORDERS).map(|n| Sale { number: format!("order-{}", 900 + n), ..Sale::random(TENANTS.len()) });
        self.accept_all(sales.map(|sale| sale.order("order.placed"))).await?;
        self.until(|counts| counts.backlog() == 0).await?;
        let incident = loop {
            match self.admin.incidents(None, None, Paging::default()).await?.items.pop() {
                Some(incident) => break incident,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        };
        let reason = Some("The new build lacks the tax service's key");
        self.acting_as(ADMIN).acknowledge_incident(incident.id, incident.version, reason).await?;
        Ok(())
    }

    pub async fn recovery(&self) -> Result<()> {
        let on_call = self.acting_as(ADMIN);
        let run = on_call.preview_run(&RunRequest::new(RunAction::Requeue, Kind::Receipt)).await?;
        on_call.start_run(run.id, "The key is back in 2.3.0").await?;
        self.until(|counts| counts.dead + counts.backlog() == 0).await
    }

    pub async fn ordinary_week(&self) -> Result<()> {
        let began = self.now().await?;
        let sales = (0..PAST_SALES).map(|_| Sale::random(TENANTS.len()));
        self.accept_all(sales.flat_map(|sale| [sale.order("order.placed"), sale.payment()])).await?;
        self.until(|counts| counts.backlog() == 0).await?;
        history::backdate(self.postroom.pool(), began, 7.0 * 24.0 * 60.0, 15.0)
            .await
            .context("cannot back-date the charts")
    }

    pub async fn mishaps(&self) -> Result<()> {
        let acme = self.acting_as(OPERATOR).for_tenant(&TENANTS[0].parse()?)?;
        self.conflict_and_replays(&acme).await?;
        self.test_payment(&acme).await?;

        // A payment from an account that is nobody's.
        let mut stray = Sale::random(1).payment();
        stray.payload["account"].take();
        self.senders.send(&stray).await?;

        self.poison_order().await
    }

    /// Comes while the broken build is out.
    pub async fn sale_of_the_year(&self) -> Result<()> {
        let began = self.now().await?;
        self.accept_all((0..FAILED_PAYMENTS).map(|_| Sale::random(6).payment())).await?;
        // The one that stays waits behind the poison order.
        self.until(|counts| counts.backlog() <= 1).await?;
        // One tenant floods a slow consumer. The others' changes of stock still go through at once.
        self.accept_all((0..RECOUNTS).map(|_| sales::stock(NOISY_TENANT, "stock.recounted"))).await?;
        history::backdate(self.postroom.pool(), began, 12.0, 60.0).await.context("cannot back-date the charts")
    }

    pub async fn paused_tenant(&self) -> Result<()> {
        let moving = self.acting_as(ADMIN).for_tenant(&"harbor-cycles".parse()?)?;
        moving.pause(None, "Moving to the new till system", Some(self.now().await? + TimeDelta::minutes(30))).await?;
        Ok(self.senders.send(&sales::stock("harbor-cycles", "stock.changed")).await?)
    }

    fn acting_as(&self, email: &str) -> Admin {
        self.postroom.admin(Principal::trusted(email, Channel::Library))
    }

    async fn now(&self) -> Result<DateTime<Utc>> {
        Ok(sqlx::query_scalar("select now()").fetch_one(self.postroom.pool()).await?)
    }

    async fn conflict_and_replays(&self, acme: &TenantAdmin) -> Result<()> {
        let order = Sale { tenant: TENANTS[0], number: "order-1001".into() }.order("order.placed");
        let mut altered = order.clone();
        altered.payload["quantity"] = json!(12);
        for delivery in [&order, &order, &order, &altered] {
            self.senders.send(delivery).await?;
        }

        let original = self.settled(&order).await?;
        let first = self.replay(acme, original, "The warehouse lost the picking list").await?;
        self.replay(acme, first, "The second parcel came back damaged").await?;
        self.replay(acme, original, "Rebuilding the order report").await?;
        Ok(())
    }

    async fn test_payment(&self, acme: &TenantAdmin) -> Result<()> {
        let mut payment = Sale::random(1).payment();
        payment.payload["data"]["object"]["amount"] = json!("test");
        self.senders.send(&payment).await?;
        let id = self.settled(&payment).await?;
        acme.discard(id, acme.get(id).await?.version, "A test event from the provider's dashboard").await?;
        Ok(())
    }

    /// It fails on every attempt, and holds back the cancellation that shares its ordering key.
    async fn poison_order(&self) -> Result<()> {
        let sale = Sale { tenant: TENANTS[0], number: "order-1002".into() };
        let mut poison = sale.order("order.placed");
        poison.payload["quantity"] = json!(0);
        poison.payload["customer_id"] = json!(9_007_199_254_740_993_u64);
        self.senders.send(&poison).await?;
        self.settled(&poison).await?;
        Ok(self.senders.send(&sale.order("order.cancelled")).await?)
    }

    async fn replay(&self, tenant: &TenantAdmin, id: Id, reason: &str) -> Result<Id> {
        let version = tenant.get(id).await?.version;
        let replay = Replay::new(version, uuid::Uuid::new_v4().to_string(), reason);
        let replayed = tenant.replay(id, &replay).await?;
        self.until(|counts| counts.backlog() == 0).await?;
        Ok(replayed.id)
    }

    async fn accept_all(&self, deliveries: impl Iterator<Item = Delivery>) -> Result<()> {
        let receipts = deliveries.map(|delivery| delivery.receipt()).collect::<Result<Vec<_>, _>>()?;
        for batch in receipts.chunks(200) {
            for accepted in self.postroom.accept_batch(batch.to_vec()).await? {
                accepted?;
            }
        }
        Ok(())
    }

    async fn settled(&self, delivery: &Delivery) -> Result<Id> {
        self.until(|counts| counts.backlog() == 0).await?;
        Ok(self.admin.search(&delivery.message_id).await?.items.first().context("a receipt is missing")?.id)
    }

    async fn until(&self, holds_for_every_queue: impl Fn(&Counts) -> bool) -> Result<()> {
        while !self.admin.counts().await?.iter().all(|queue| holds_for_every_queue(&queue.counts)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}
