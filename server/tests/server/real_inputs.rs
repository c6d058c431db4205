use reqwest::Method;

use crate::harness::{Reply, Site, inputs};

async fn effects_of(site: &Site, message_id: usize) -> Vec<Vec<u8>> {
    let bodies = sqlx::query_scalar("select body from app.effects where message_id = $1").bind(message_id.to_string());
    bodies.fetch_all(site.database.pool()).await.unwrap()
}

#[tokio::test]
#[ignore = "needs POSTROOM_TEST_DATA"]
async fn each_github_delivery_sent_twice_leaves_one_effect() {
    let (site, replica) = Site::serving().await;
    let deliveries = inputs("github");

    for (n, (path, body)) in deliveries.iter().enumerate() {
        let event = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        replica.stranger.github("github", event, &n.to_string(), body).await.is(202);
        let again = replica.stranger.github("github", event, &n.to_string(), body).await.is(200);

        assert_eq!(again["outcome"], "duplicate", "{path:?}");
        let download = format!("tenants/acme/receipts/{}/payload", again["receipts"][0]["id"].as_str().unwrap());
        assert_eq!(replica.admin.get(&download).await.body, *body, "{path:?}");
    }

    site.until_idle().await;
    for (n, (path, body)) in deliveries.into_iter().enumerate() {
        assert_eq!(effects_of(&site, n).await, [body], "{path:?}");
    }
}

#[tokio::test]
#[ignore = "needs POSTROOM_TEST_DATA"]
async fn every_input_reaches_its_handler_and_its_download_byte_for_byte() {
    let (site, replica) = Site::serving().await;
    let bodies = ["github", "json-valid", "json-transform"].map(inputs).concat();

    for (n, (path, body)) in bodies.iter().enumerate() {
        let raw = format!("tenants/acme/receipts/raw?source=files&consumer=activity&event_type=t&message_id={n}");
        let post = || {
            Reply::to(
                replica
                    .sender
                    .request(Method::POST, &raw)
                    .header("content-type", "application/json")
                    .body(body.clone()),
            )
        };
        let (first, again) = (post().await, post().await);

        assert_eq!((first.status, again.status), (202, 200), "{path:?}");
        let download = format!("tenants/acme/receipts/{}/payload", first.json()["id"].as_str().unwrap());
        assert_eq!(replica.admin.get(&download).await.body, *body, "{path:?}");
    }

    site.until_idle().await;
    for (n, (path, body)) in bodies.into_iter().enumerate() {
        assert_eq!(effects_of(&site, n).await, [body], "{path:?}");
    }
}

#[tokio::test]
#[ignore = "needs POSTROOM_TEST_DATA"]
async fn every_json_text_is_kept_as_written_inside_a_posting() {
    let (_site, replica) = Site::serving().await;

    for (n, (path, body)) in ["json-valid", "json-transform"].map(inputs).concat().into_iter().enumerate() {
        let start =
            format!(r#"{{"source":"files","consumer":"activity","event_type":"t","message_id":"{n}","payload":"#);
        let posting = [start.as_bytes(), &body, b"}"].concat();
        let post = || Reply::to(replica.sender.request(Method::POST, "tenants/acme/receipts").body(posting.clone()));
        let (first, again) = (post().await, post().await);

        if str::from_utf8(&body).is_err() {
            first.blames("body");
            continue;
        }
        assert_eq!((first.status, again.status), (202, 200), "{path:?}");
        let download = format!("tenants/acme/receipts/{}/payload", first.json()["id"].as_str().unwrap());
        assert_eq!(replica.admin.get(&download).await.body, body.trim_ascii(), "{path:?}");
    }
}
