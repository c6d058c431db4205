use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{PATIENCE, Replica, Site, eventually, receipt};

const RAW: &str = "/api/v1/tenants/acme/receipts/raw?source=shop&consumer=activity&event_type=t&message_id=";

async fn open(replica: &Replica, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(replica.process.url().trim_start_matches("http://")).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

async fn until_closed(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    timeout(PATIENCE, stream.read_to_string(&mut answer)).await.expect("the server hangs up").unwrap();
    answer
}

fn head(key: &str, framing: &str) -> String {
    format!(
        "POST {RAW}held HTTP/1.1\r\nhost: test\r\nconnection: close\r\nauthorization: Bearer {key}\r\n{framing}\r\n\r\n"
    )
}

#[tokio::test]
async fn the_largest_payload_is_accepted_and_one_byte_more_is_not() {
    let site = Site::new().await;
    let replica = site.serve("").await;
    let of_size = |size: usize| {
        let mut receipt = receipt(&size.to_string(), "t");
        receipt["payload"] = json!("x".repeat(size - 2));
        receipt
    };

    let path = replica.post("acme", of_size(4 << 20)).await;

    assert_eq!(replica.admin.get(&format!("{path}/payload")).await.body.len(), 4 << 20);
    assert!(replica.admin.get("tenants/acme/receipts").await.body.len() < 2000);
    for size in [(4 << 20) + 1, 8 << 20] {
        assert_eq!(replica.sender.post("tenants/acme/receipts", of_size(size)).await.problem(413)["field"], "payload");
    }
    replica.admin.post("tenants/acme/pause", json!({ "reason": "x".repeat(100_000) })).await.problem(413);
}

#[tokio::test]
async fn a_body_of_unannounced_length_is_cut_off_at_the_limit() {
    let site = Site::new().await;
    let replica = site.serve("http.max_payload = \"1 KiB\"").await;
    let head = head(&site.key("sender", None).await, "transfer-encoding: chunked");

    let answer = until_closed(open(&replica, &format!("{head}20000\r\n{}", "x".repeat(0x20000))).await).await;

    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
}

#[tokio::test]
async fn slow_headers_slow_bodies_and_huge_headers_are_dropped() {
    let site = Site::new().await;
    let replica = site.serve("[http]\nheader_timeout = \"3s\"\nbody_timeout = \"200ms\"").await;
    let key = site.key("sender", None).await;

    let slow_header = open(&replica, "GET /healthz HTTP/1.1\r\nhost:").await;
    let slow_body = open(&replica, &format!("{}half", head(&key, "content-length: 8"))).await;
    let huge_header =
        open(&replica, &format!("GET /healthz HTTP/1.1\r\ncookie: {}\r\n\r\n", "x".repeat(64 << 10))).await;

    assert!(until_closed(huge_header).await.starts_with("HTTP/1.1 431"));
    assert!(until_closed(slow_body).await.starts_with("HTTP/1.1 408"));
    assert!(!until_closed(slow_header).await.contains("200"));
}

#[tokio::test]
async fn bodies_past_the_budget_are_told_to_retry_until_there_is_room() {
    let site = Site::new().await;
    let replica =
        site.serve("[http]\nmax_payload = \"1 MiB\"\nbytes_in_flight = \"1 MiB\"\nbody_timeout = \"5m\"").await;
    let head = head(&site.key("sender", None).await, "content-length: 1000000\r\nexpect: 100-continue");
    let mut holder = open(&replica, &head).await;
    // The server asks for the body once it has made room for it.
    holder.read_u8().await.unwrap();
    let large = "x".repeat(500_000);

    assert_eq!(replica.sender.post(&format!("{RAW}large"), &large).await.problem(503)["code"], "overloaded");
    replica.post("acme", receipt("small", "t")).await;

    drop(holder);
    eventually("there is room", async || {
        (replica.sender.post(&format!("{RAW}large"), &large).await.status == 202).then_some(())
    })
    .await;
}

#[tokio::test]
async fn connections_past_the_limit_are_told_to_retry() {
    let site = Site::new().await;
    let replica = site.serve("[http]\nmax_connections = 2\nheader_timeout = \"5m\"").await;
    let holders = [open(&replica, "GET").await, open(&replica, "GET").await];

    let refused = replica.stranger.get("/healthz").await;

    assert_eq!((refused.status, refused.headers.contains_key("retry-after")), (503, true));
    drop(holders);
    eventually("there is room", async || (replica.stranger.get("/healthz").await.status == 200).then_some(())).await;
}
