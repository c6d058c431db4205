//! `postroom demo`: a replica beside a made-up platform of small shops.
//!
//! Every message is accepted, handled and delivered by the real engine. Only the counts behind the
//! charts are moved in time and given times of their own, so that the shops have a past.

mod customers;
mod history;
mod partners;
mod sales;
mod senders;
mod shop;
mod site;
mod story;
mod welcome;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use postroom::admin::{Channel, Principal};
use postroom::{Postroom, RunningWorker};
use rand::distr::{Alphanumeric, SampleString};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::serve::Server;
use partners::Partners;
use senders::Senders;
use shop::Build;
use site::Site;
use story::Story;
pub use welcome::{SIGNPOSTS, Welcome};

pub enum Stage {
    /// Visitors can sign in, and watch the story being played.
    Listening,
    /// From here on there is only a trickle of live traffic.
    Played,
}

/// Runs until `stop`, and calls `tell` at each stage.
pub async fn run(
    listen: Option<SocketAddr>,
    stop: CancellationToken,
    tell: impl Fn(Stage, &Welcome) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // Declared first, so that a private PostgreSQL outlives everything that uses it.
    let Some(site) = stop.run_until_cancelled(Site::prepare()).await.transpose()? else { return Ok(()) };
    let partners = Partners::start().await?;
    let signing_secret = secret();
    let mut config = Config::parse(
        &include_str!("postroom.toml").replace("PARTNERS", &partners.url).replace("SECRET", &signing_secret),
    )?;
    config.http.listen = listen.unwrap_or_else(|| free(config.http.listen));
    let server = Server::start(&site.database, &config).await?;

    let mut worker = None;
    let playing = async {
        let postroom = Postroom::new(site.database.pool("demo", 12, Duration::from_secs(30))).await?;
        let postroom = postroom.with_secret_key(site.database.secret_key.clone());
        let admin = postroom.admin(Principal::trusted("demo", Channel::Library));
        let welcome = Welcome::issue(&admin, server.address(), site.private_url.clone()).await?;
        let senders = Senders::new(&welcome, signing_secret)?;
        customers::add_endpoints(&admin, &partners.url).await?;
        tell(Stage::Listening, &welcome)?;

        if !site.has_history {
            eprintln!("Playing a week of sales...");
            let story = Story { postroom: &postroom, admin: &admin, senders: &senders };
            deploy(&mut worker, &postroom, Build::Misconfigured).await?;
            story.refused_orders().await?;
            deploy(&mut worker, &postroom, Build::Sound).await?;
            story.recovery().await?;
            story.ordinary_week().await?;
            story.mishaps().await?;
            eprintln!("Playing a bad deploy...");
            deploy(&mut worker, &postroom, Build::Broken).await?;
            story.sale_of_the_year().await?;
            story.paused_tenant().await?;
        }
        deploy(&mut worker, &postroom, Build::Mended).await?;
        partners.break_down();
        tell(Stage::Played, &welcome)?;
        senders.keep_selling().await;
        Ok(())
    };
    let played = stop.run_until_cancelled(playing).await;

    if let Some(worker) = worker {
        worker.shutdown().await;
    }
    server.shutdown().await;
    played.unwrap_or(Ok(()))
}

async fn deploy(running: &mut Option<RunningWorker>, postroom: &Postroom, build: Build) -> anyhow::Result<()> {
    if let Some(old) = running.take() {
        old.shutdown().await;
    }
    *running = Some(build.start(postroom).await?);
    Ok(())
}

fn free(preferred: SocketAddr) -> SocketAddr {
    TcpListener::bind(preferred).map_or((Ipv4Addr::LOCALHOST, 0).into(), |_| preferred)
}

/// Also valid base64, as a webhook's secret must be.
fn secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 32)
}
