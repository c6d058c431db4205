//! Behind a real nginx that terminates TLS, with both configured as docs/operations.md shows.
#![cfg(feature = "console")]

use std::fs;
use std::net::{IpAddr, Ipv4Addr, TcpListener};

use reqwest::{Certificate, Method};
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::harness::{
    Authority, CONFIG, Client, Replica, Reply, Site, eventually, example, http_client, receipt, swap,
};

/// On loopback, but not the address that nginx connects from.
const VISITOR: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));
const PASSWORD: &str = "the-operators-password";

/// One process, which keeps to its own folder.
const AROUND_THE_SERVER: &str = "
    daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr;
    events {}
    http {
        access_log off;
        client_body_temp_path body;
        proxy_temp_path proxy;
        fastcgi_temp_path unused;
        scgi_temp_path unused;
        uwsgi_temp_path unused;
        include server.conf;
    }";

struct Proxied {
    url: String,
    _nginx: Child,
    _folder: TempDir,
    authority: Authority,
    replica: Replica,
    site: Site,
}

impl Proxied {
    async fn start() -> Self {
        let (site, authority, folder) = (Site::new().await, Authority::named("ours").await, TempDir::new().unwrap());
        // Held while the replica starts, so that nobody else is given this port.
        let reserved = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = reserved.local_addr().unwrap();
        let url = format!("https://{address}");
        let http = swap(&example("operations", "toml", "public_url"), &[("https://postroom.example.com", &url)]);
        let replica = site.serve(&format!("{http}max_payload = \"32 MiB\"\nbody_timeout = \"2m\"\n{CONFIG}")).await;

        let server = swap(
            &example("operations", "nginx", "proxy_pass"),
            &[
                ("listen 443", &format!("listen {address}")),
                ("http://127.0.0.1:8080", replica.process.url()),
                ("/etc/ssl/certs/postroom.crt", authority.file("server.crt").to_str().unwrap()),
                ("/etc/ssl/private/postroom.key", authority.file("server.key").to_str().unwrap()),
            ],
        );
        fs::write(folder.path().join("server.conf"), server).unwrap();
        fs::write(folder.path().join("nginx.conf"), AROUND_THE_SERVER).unwrap();
        drop(reserved);
        let mut nginx = Command::new("nginx")
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()))
            .args(["-e", "stderr", "-c", "nginx.conf", "-p", folder.path().to_str().unwrap()])
            .kill_on_drop(true)
            .spawn()
            .expect("nginx is installed");
        eventually("nginx listens", async || {
            assert_eq!(nginx.try_wait().unwrap(), None, "nginx ended");
            TcpStream::connect(address).await.ok()
        })
        .await;
        Self { url, _nginx: nginx, _folder: folder, authority, replica, site }
    }

    fn client(&self, key: Option<&str>) -> Client {
        let root = Certificate::from_pem(&fs::read(self.authority.file("root.crt")).unwrap()).unwrap();
        let http = http_client().tls_certs_only([root]).local_address(VISITOR);
        Client::over(http.redirect(reqwest::redirect::Policy::none()), &self.url, key)
    }
}

#[tokio::test]
#[ignore = "needs Linux, nginx and openssl"]
async fn an_operator_signs_in_and_acts_with_secure_cookies_from_their_real_address() {
    let proxied = Proxied::start().await;
    let (browser, api) = (proxied.client(None), &proxied.replica.admin);
    let account = json!({ "email": "op@acme.test", "password": PASSWORD, "role": "operator", "tenant": "acme" });
    api.post("operators", account).await.is(204);
    let form = |action: &str, origin: &str, fields: String| {
        (browser.request(Method::POST, &format!("/actions/{action}")))
            .header("accept", "text/html")
            .header("content-type", "application/x-www-form-urlencoded")
            .header("origin", origin)
            .header("x-forwarded-for", "203.0.113.9")
            .body(fields)
    };

    let signed_in = Reply::to(form("sign-in", &proxied.url, format!("email=op%40acme.test&password={PASSWORD}"))).await;

    assert_eq!((signed_in.status, signed_in.headers["location"].to_str().unwrap()), (303, "/"));
    let cookies: Vec<_> = signed_in.headers.get_all("set-cookie").iter().map(|value| value.to_str().unwrap()).collect();
    assert!(cookies.iter().all(|cookie| cookie.contains("; Secure")), "{cookies:?}");
    let session = cookies.iter().find(|cookie| cookie.starts_with("__Host-postroom-session=")).unwrap();
    assert_eq!(api.items("audit?action=sign_in").await[0]["detail"], format!("from {VISITOR}"));

    let pause = |origin| {
        let request = form("pause", origin, "tenant=acme&queue=&reason=moving".into());
        Reply::to(request.header("cookie", session.split(';').next().unwrap()))
    };
    pause("https://elsewhere.example").await.is(403);
    assert!(api.items("pauses").await.is_empty());
    pause(&proxied.url).await.is(303);
    assert_eq!(api.items("pauses").await[0]["actor"], "op@acme.test");
}

#[tokio::test]
#[ignore = "needs Linux, nginx and openssl"]
async fn the_largest_payload_and_any_tenants_name_pass_and_the_metrics_do_not() {
    let proxied = Proxied::start().await;
    let sender = proxied.client(Some(&proxied.site.key("sender", None).await));
    let operator = proxied.client(Some(&proxied.site.key("operator", None).await));
    let largest = format!("\"{}\"", "x".repeat((32 << 20) - 2));
    let posting = receipt("m", "t").to_string().replace("activity", "nobody").replace(r#"{"n":1}"#, &largest);

    let accepted = sender.post("tenants/a%2Fb/receipts", posting).await.is(202);

    let download = operator.get(&format!("tenants/a%2Fb/receipts/{}/payload", accepted["id"].as_str().unwrap())).await;
    assert!(download.body == largest, "{} with {} bytes", download.status, download.body.len());
    proxied.client(None).github("github", "ping", "d", b"{}").await.is(202);
    assert_ne!(proxied.client(None).get("/metrics").await.status, 200);
}
