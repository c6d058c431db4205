//! One body, saved and sent in different ways.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::GzEncoder;
use reqwest::Method;

use crate::harness::{Client, Reply, Site};

const RAW: &str = "tenants/acme/receipts/raw?source=shop&consumer=nobody&event_type=t&message_id=";
const JSON: (&str, &str) = ("content-type", "application/json");
const GZIP: (&str, &str) = ("content-encoding", "gzip");

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

async fn post(client: &Client, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Reply {
    let request = client.request(Method::POST, path).body(body);
    Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
}

async fn post_in_every_form(client: &Client, path: &str, json: &str) -> Vec<Reply> {
    let marked = format!("\u{feff}{json}");
    let latin1 = ("content-type", "application/json; charset=\"iso-8859-1\"");
    vec![
        post(client, path, &[JSON], marked.encode_utf16().flat_map(u16::to_be_bytes).collect()).await,
        post(client, path, &[latin1], json.chars().map(|letter| letter as u8).collect()).await,
        post(client, path, &[JSON, GZIP], gzip(marked.as_bytes())).await,
        post(client, path, &[JSON], json.into()).await,
    ]
}

#[tokio::test]
async fn every_route_reads_the_same_json_however_it_was_saved_or_sent() {
    let site = Site::new().await;
    let replica = site.serve("").await;
    let payload = r#"{"name": "Zoë"}"#;
    let posting =
        format!(r#"{{"source":"shop","consumer":"nobody","message_id":"m","event_type":"t","payload":{payload}}}"#);

    for (path, json) in [("tenants/acme/receipts", &*posting), (&format!("{RAW}raw"), payload)] {
        let replies = post_in_every_form(&replica.sender, path, json).await;

        assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [202, 200, 200, 200]);
        let id = replies[0].json()["id"].take();
        let stored = replica.admin.get(&format!("tenants/acme/receipts/{}/payload", id.as_str().unwrap())).await;
        assert_eq!(stored.text(), payload);
    }
    for reply in post_in_every_form(&replica.admin, "keys", r#"{"name":"Zoë","role":"viewer","tenant":"acme"}"#).await
    {
        assert!(reply.status < 300 && reply.text().contains("Zoë"), "{reply:?}");
    }
}

#[tokio::test]
async fn other_bytes_are_only_inflated_and_no_further_than_the_limit() {
    let site = Site::new().await;
    let replica = site.serve("").await;
    let (raw, csv) = (format!("{RAW}m"), "\u{feff}1");

    let accepted =
        post(&replica.sender, &raw, &[("content-type", "text/csv"), GZIP], gzip(csv.as_bytes())).await.is(202);

    let stored =
        replica.admin.get(&format!("tenants/acme/receipts/{}/payload", accepted["id"].as_str().unwrap())).await;
    assert_eq!(stored.text(), csv);
    let huge = gzip(&vec![b' '; 5 << 20]);
    assert_eq!(post(&replica.sender, &raw, &[GZIP], huge.clone()).await.problem(413)["field"], "payload");
    post(&replica.admin, "keys", &[GZIP], huge).await.problem(413);
    post(&replica.sender, &raw, &[("content-encoding", "zstd")], csv.into()).await.problem(415);
    post(&replica.sender, "tenants/acme/receipts", &[JSON], b"{\"source\": \"\xeb\"}".into()).await.blames("body");
}
