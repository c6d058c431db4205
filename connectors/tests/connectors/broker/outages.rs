//! Brokers that cannot be reached.

use anyhow::Result;
use postroom::admin::{IncidentState, Paging};

use super::Pipe;
use crate::outbox::{event, json};
use crate::server::free_port;
use crate::stage::{Stage, until};

impl Stage {
    async fn outages(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("select count(*) from postroom.broker_outage").fetch_one(&self.observer).await?)
    }

    /// Reviews incidents as if half a minute had passed.
    async fn review_later(&self) -> Result<()> {
        let review = "update postroom.broker_outage set since = since - interval '30 seconds';
                      select postroom.review_incidents()";
        Ok(sqlx::raw_sql(review).execute(&self.observer).await.map(drop)?)
    }

    async fn lost_brokers(&self) -> Result<String> {
        let checks = self.admin().health().await?.checks.into_iter();
        Ok(checks.filter(|check| check.name.contains("broker") && !check.passed).map(|check| check.finding).collect())
    }
}

pub async fn a_source_reports_that_its_broker_is_away_until_it_is_back(pipe: &Pipe) -> Result<()> {
    let stage = Stage::new().await?;
    let nowhere = pipe.source.replace(&format!(":{}", pipe.server.ports[0]), &format!(":{}", free_port()));
    let cut_off = stage.serve(&nowhere).await?;

    until("an outage", async || Ok((stage.outages().await? == 1).then_some(()))).await?;
    stage.review_later().await?;
    let open = stage.admin().incidents(None, Some(IncidentState::Open), Paging::default()).await?.items;
    assert_eq!(open[0].title, "The source test cannot reach its broker");
    assert!(stage.lost_brokers().await?.contains("the source test ("));

    cut_off.stop().await?;
    let _source = stage.serve(&pipe.source).await?;
    stage.send(&pipe.destination, vec![event!("1", json("1"))]).await?;
    until("the end of the outage", async || Ok((stage.outages().await? == 0).then_some(()))).await
}

#[cfg(feature = "rabbitmq")]
#[tokio::test]
async fn a_destination_whose_broker_is_away_has_an_incident_and_fails_the_health_check() -> Result<()> {
    let stage = Stage::new().await?;
    let nowhere = format!("kind = 'rabbitmq'\nurl = 'amqp://127.0.0.1:{}'\nrouting_key = 'k'", free_port());
    stage.send(&nowhere, vec![event!("1", json("1"))]).await?;
    sqlx::query("update postroom.attempt set number = 3").execute(&stage.observer).await?;

    let lost = until("an incident", async || {
        stage.review_later().await?;
        Ok(Some(stage.lost_brokers().await?).filter(|lost| !lost.is_empty()))
    });

    assert!(lost.await?.contains("(RabbitMQ is unreachable)"));
    Ok(())
}
