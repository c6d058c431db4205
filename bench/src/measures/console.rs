//! The time to serve each console page, signed in as an admin of all tenants.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::binary::{EMAIL, PASSWORD, Server};
use crate::report::{Report, percentile};
use crate::stage::{Database, Stage};

const PAGES: [&str; 13] = [
    "/",
    "/?tenant=tenant-7",
    "/inbox",
    "/inbox?state=DEAD",
    "/inbox?tenant=tenant-7",
    "/inbox?tenant=tenant-7&state=COMPLETED",
    "/outbox",
    "/failures",
    "/runs",
    "/audit",
    "/health",
    "/search?q=MESSAGE",
    "/messages/ID?tenant=tenant-7",
];

pub async fn compare(stage: &Stage, report: &mut Report, short: &Database, long: &Database) -> Result<()> {
    let (on_short, on_long) = (time_pages(stage, short).await?, time_pages(stage, long).await?);
    for ((page, short), long) in PAGES.into_iter().zip(on_short).zip(on_long) {
        report.figure(&format!("{page}, short history"), "ms", vec![short]);
        report.figure(&format!("{page}, long history"), "ms", vec![long]);
        report.ratio(&format!("{page}, long / short (lower is better)"), long, short);
    }
    Ok(())
}

async fn time_pages(stage: &Stage, db: &Database) -> Result<Vec<f64>> {
    let server = Server::start(stage, db, "").await?;
    Server::add_admin(stage, db).await?;
    let client = reqwest::Client::builder().cookie_store(true).build()?;
    let sign_in = client.post(format!("{}/actions/sign-in", server.url)).header("origin", &server.url);
    sign_in.form(&[("email", EMAIL), ("password", PASSWORD)]).send().await?.error_for_status()?;
    let sample = "select id::text, message_id from postroom.envelope where tenant = 'tenant-7' limit 1";
    let (id, message_id): (String, String) = sqlx::query_as(sample).fetch_one(&db.pool).await?;

    let mut medians = Vec::new();
    for page in PAGES {
        let url = format!("{}{}", server.url, page.replace("MESSAGE", &message_id).replace("ID", &id));
        let mut times = Vec::new();
        for _ in 0..15 {
            let started = Instant::now();
            let response = client.get(&url).send().await?.error_for_status()?;
            ensure!(response.url().path() != "/sign-in", "the sign-in failed");
            response.bytes().await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        medians.push(percentile(&mut times, 50));
    }
    Ok(medians)
}
