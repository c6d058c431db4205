use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use sqlx::{Connection, PgConnection};

use crate::harness::{
    Authority, Client, Installation, Managed, Running, Site, eventually, example, postroom, receipt, run, swap,
};

async fn refuse_plain_connections(cluster: &mut Managed, authority: &Authority) {
    let data = cluster.postgres.data_directory();
    for name in ["server.crt", "server.key"] {
        fs::copy(authority.file(name), data.join(name)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    fs::write(data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 password\n").unwrap();
    cluster.execute("alter system set ssl = on").await;
    cluster.execute("select pg_reload_conf()").await;
    let plain = format!("{}?sslmode=disable", cluster.postgres.url());
    eventually("plain connections are refused", async || PgConnection::connect(&plain).await.err()).await;
}

/// The URL in the manual, aimed at the test's database.
fn trusting(authority: &Authority, cluster: &Managed) -> Installation {
    let documented = example("operations", "sh", "sslmode=verify-full");
    let url = swap(
        documented.split('\'').nth(1).unwrap(),
        &[
            ("password@db.example.com", &format!("test@127.0.0.1:{}", cluster.postgres.port())),
            ("/etc/postroom/ca.crt", authority.file("root.crt").to_str().unwrap()),
        ],
    );
    Installation { url }
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn it_migrates_and_serves_over_tls_and_only_with_the_right_server() {
    let (ours, other) = (Authority::named("ours").await, Authority::named("other").await);
    let mut cluster = Managed::start(&[]).await;
    let bare = cluster.database("shop").await.url;
    refuse_plain_connections(&mut cluster, &ours).await;
    let shop = trusting(&ours, &cluster);

    shop.run("migrate").await.ok();
    shop.add_handler().await;
    let replica = shop.serve().await;

    let sender = Client::new(replica.url(), Some(&shop.key("sender").await));
    let accepted = sender.post("tenants/acme/receipts", receipt("m", "t")).await.is(202);
    let viewer = Client::new(replica.url(), Some(&shop.key("viewer").await));
    viewer.until_state(&format!("tenants/acme/receipts/{}", accepted["id"].as_str().unwrap()), "COMPLETED").await;

    for (url, complaint) in [
        (trusting(&other, &cluster).url, "UnknownIssuer; in DATABASE_URL, sslrootcert must name the authority"),
        (format!("{bare}?sslmode=verify-full"), "UnknownIssuer"),
        (shop.url.replace("@127.0.0.1", "@localhost") + "&hostaddr=127.0.0.1", "not valid for name"),
        (format!("{bare}?sslmode=disable"), "no encryption"),
    ] {
        for command in ["migrate", "serve --listen 127.0.0.1:0"] {
            let said = Installation { url: url.clone() }.run(command).await.failed();
            assert!(said.contains(complaint), "{command} at {url}: {said}");
        }
    }
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn an_authority_that_is_named_is_trusted_in_place_of_the_systems() {
    let (public, private) = (Authority::named("public").await, Authority::named("private").await);
    let mut cluster = Managed::start(&[]).await;
    let shop = cluster.database("shop").await;
    shop.run("migrate").await.ok();
    refuse_plain_connections(&mut cluster, &public).await;
    let command = |arguments: &[&str], query: &str| {
        let mut command = postroom(arguments);
        command.env("DATABASE_URL", format!("{}?{query}", shop.url)).env("SSL_CERT_FILE", public.file("root.crt"));
        command
    };
    let named = |mode: &str| format!("sslmode={mode}&sslrootcert={}", private.file("root.crt").display());

    for query in ["sslmode=verify-full", "sslrootcert=system", "sslmode=require&channel_binding=require"] {
        run(&mut command(&["tenants"], query), "").await.ok();
    }
    for mode in ["require", "verify-ca", "verify-full"] {
        assert!(run(&mut command(&["tenants"], &named(mode)), "").await.failed().contains("UnknownIssuer"), "{mode}");
    }

    // The same holds for the connections that a replica opens later.
    refuse_plain_connections(&mut cluster, &private).await;
    let replica =
        eventually("it starts", async || Running::try_start(&mut command(&["serve"], &named("verify-ca"))).await.ok())
            .await;
    refuse_plain_connections(&mut cluster, &public).await;
    eventually("the server has changed", async || {
        run(&mut command(&["tenants"], "sslmode=verify-full"), "").await.status.success().then_some(())
    })
    .await;
    cluster.execute("select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = 'shop'").await;
    eventually("it refuses the server", async || replica.log().contains("UnknownIssuer").then_some(())).await;
    Client::new(replica.url(), None).get("/readyz").await.problem(503);
}

#[tokio::test]
async fn a_slip_in_the_tls_parameters_never_means_a_plain_connection() {
    let site = Site::new().await;
    let with = async |query| Installation { url: format!("{}?{query}", site.database.url()) }.run("tenants").await;

    for (query, complaint) in [
        ("sslmod=verify-full", "DATABASE_URL: sslmod is unknown"),
        ("SSLMode=verify-full", "DATABASE_URL: SSLMode is unknown"),
        ("ssl=1", "DATABASE_URL: ssl is unknown"),
        ("ssl=true", "server does not support TLS"),
        ("sslmode=verify_full", "DATABASE_URL: unknown value \"verify_full\""),
        ("sslmode=verify-full&sslrootcert=missing.crt", "DATABASE_URL: sslrootcert: cannot read missing.crt"),
    ] {
        let said = with(query).await.failed();
        assert!(said.contains(complaint), "{query}: {said}");
    }
    with("schema=public&connect_timeout=10").await.ok();
}
