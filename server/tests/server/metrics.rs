//! Who can read the metrics.

use crate::harness::{Client, Site};

#[tokio::test]
async fn the_metrics_need_a_key_that_can_view_all_tenants() {
    let site = Site::new().await;
    let replica = site.serve("").await;
    let viewer = Client::new(replica.process.url(), Some(&site.key("viewer", None).await));

    replica.stranger.get("/metrics").await.problem(401);
    replica.sender.get("/metrics").await.problem(403);
    site.client(&replica, "admin", "acme").await.get("/metrics").await.problem(403);
    assert!(viewer.get("/metrics").await.text().contains("postroom_database_up 1"));

    let key = site.admin.keys().await.unwrap().into_iter().find(|key| key.name == "viewer").unwrap();
    site.admin.revoke_key(key.id).await.unwrap();
    viewer.get("/metrics").await.problem(401);
}

#[tokio::test]
async fn an_address_of_their_own_serves_the_metrics_without_a_key_and_nothing_else() {
    let site = Site::new().await;
    let replica = site.serve("http.metrics_listen = \"127.0.0.1:0\"").await;
    let url = replica.process.greeting["metrics_url"].as_str().unwrap();
    let scraper = Client::new(url.trim_end_matches("/metrics"), None);

    assert!(scraper.get("/metrics").await.text().contains("postroom_database_up 1"));
    scraper.get("openapi.json").await.is(404);
    replica.stranger.get("/metrics").await.problem(401);
}
