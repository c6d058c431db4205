//! What the AWS SDK reads from the environment. Every address in it is on loopback.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use postroom::State;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::outbox::{event, json};
use crate::stage::Stage;

/// Set for the copy of a test that runs in another environment, to the state that its event must reach.
const EXPECTED: &str = "POSTROOM_TEST_EXPECTED";
const DESTINATION: &str = "POSTROOM_TEST_DESTINATION";

/// A process cannot safely change its own environment, so the test runs itself again. That copy sends one event.
async fn run_again(test: &str, destination: &str, expected: State, variables: &[(&str, String)]) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.to_uppercase().ends_with("_PROXY"))
    {
        command.env_remove(name);
    }
    let output = command
        .args(["--exact", &format!("broker::sqs::environment::{test}")])
        .envs([(DESTINATION, destination), (EXPECTED, &expected.to_string()), ("AWS_EC2_METADATA_DISABLED", "true")])
        .envs(variables.iter().cloned())
        .kill_on_drop(true)
        .output()
        .await?;
    let report = String::from_utf8_lossy(&output.stdout);
    ensure!(report.contains("1 passed"), "{report}");
    Ok(())
}

async fn send_one(destination: &str) -> Result<()> {
    let sent = Stage::new().await?.send(destination, vec![event!("1", json("1"))]).await?;
    assert_eq!(sent[0].state.to_string(), std::env::var(EXPECTED)?, "{:?}", sent[0].error);
    Ok(())
}

fn destination(endpoint: &str) -> String {
    format!("kind = 'sqs'\nregion = 'us-east-1'\nendpoint = '{endpoint}'\nqueue = '{endpoint}/1/events'")
}

#[tokio::test]
async fn requests_go_through_https_proxy() -> Result<()> {
    if let Ok(destination) = std::env::var(DESTINATION) {
        return send_one(&destination).await;
    }
    let (proxy, sqs) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    let key = "credentials = { access_key_id = 'test', secret_access_key = 'test' }";
    let table = format!("{}\n{key}", destination(&format!("https://{}", sqs.local_addr()?)));
    let variables = [("HTTPS_PROXY", format!("http://{}", proxy.local_addr()?))];
    let first_line = async {
        tokio::select! {
            client = proxy.accept() => Ok(BufReader::new(client?.0).lines().next_line().await?),
            _ = sqs.accept() => anyhow::bail!("the request went round the proxy"),
        }
    };

    let sending = run_again("requests_go_through_https_proxy", &table, State::Retryable, &variables);
    let (request, ()) = tokio::try_join!(first_line, sending)?;

    assert_eq!(request, Some(format!("CONNECT {} HTTP/1.1", sqs.local_addr()?)));
    Ok(())
}

#[tokio::test]
async fn an_sso_profile_signs_with_the_key_of_its_role() -> Result<()> {
    if let Ok(destination) = std::env::var(DESTINATION) {
        return send_one(&destination).await;
    }
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noting = |header: &'static str, answer: serde_json::Value| {
        let seen = seen.clone();
        move |headers: HeaderMap| {
            seen.lock().unwrap().push(headers[header].to_str().unwrap().to_owned());
            std::future::ready(answer.to_string())
        }
    };
    let key = json!({"accessKeyId": "ROLEKEY", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4e12 as i64});
    let aws = axum::Router::new()
        .route("/federation/credentials", get(noting("x-amz-sso_bearer_token", json!({"roleCredentials": key}))))
        .route("/", post(noting("authorization", json!({"MessageId": "1"}))));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, aws).into_future());

    // What `aws configure sso` and `aws sso login` leave. The token's file is named for the SHA-1 of "work".
    let home = tempfile::tempdir()?;
    std::fs::create_dir_all(home.path().join(".aws/sso/cache"))?;
    let profile = "[profile shop]\nsso_session = work\nsso_account_id = 1\nsso_role_name = Sender\n";
    let session = format!("[sso-session work]\nsso_region = us-east-1\nsso_start_url = {url}/start\n");
    std::fs::write(home.path().join(".aws/config"), format!("{profile}{session}"))?;
    let token = json!({"accessToken": "signed-in", "expiresAt": "2099-01-01T00:00:00Z"});
    std::fs::write(
        home.path().join(".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json"),
        token.to_string(),
    )?;
    let variables = [
        ("HOME", home.path().display().to_string()),
        ("AWS_PROFILE", "shop".to_owned()),
        ("AWS_ENDPOINT_URL", url.clone()),
        // Should a client ignore that address, its request still ends here.
        ("HTTPS_PROXY", url.clone()),
    ];

    run_again("an_sso_profile_signs_with_the_key_of_its_role", &destination(&url), State::Completed, &variables)
        .await?;

    let seen = seen.lock().unwrap();
    assert_eq!(seen[0], "signed-in");
    assert!(seen[1].contains("Credential=ROLEKEY/"), "{}", seen[1]);
    Ok(())
}
