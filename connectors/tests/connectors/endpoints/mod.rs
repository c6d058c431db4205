//! Customers' endpoints, with a real relay and servers on loopback. No test names any other address.

mod answers;
mod delivering;
mod failing;
mod guard;
mod managing;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use postroom::admin::{Endpoint, Endpoints, NewEndpoint, Summary, TenantAdmin};
use postroom::{Id, Policy, RunningWorker, SecretKey, State};
use postroom_connectors::DestinationConfig;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::stage::{Stage, until};

const LOOPBACK: &str = "allow_networks = ['127.0.0.0/8']";

/// Retries soon, and for as long as a test lasts.
fn eager() -> Policy {
    let wait = Duration::from_millis(20);
    Policy { first_backoff: wait, max_backoff: wait, max_attempts: 100_000, ..Policy::default() }
}

/// Tries once within a test.
fn patient() -> Policy {
    Policy { first_backoff: Duration::from_secs(600), ..Policy::default() }
}

/// A customer's server. It keeps what it is sent, and hangs while it has no answer to give.
struct Customer {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    answer: watch::Sender<Option<(u16, String)>>,
}

impl Customer {
    async fn answering(status: u16, body: &str) -> Result<Self> {
        let customer = Self::hanging().await?;
        customer.answers(status, body);
        Ok(customer)
    }

    async fn hanging() -> Result<Self> {
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), watch::Sender::new(None::<(u16, String)>));
        let (kept, answers) = (requests.clone(), answer.clone());
        let app = axum::Router::new().fallback(async move |headers: HeaderMap, body: Bytes| {
            kept.lock().unwrap().push((headers, body));
            let answer = answers.subscribe().wait_for(Option::is_some).await.unwrap().clone();
            answer.map(|(status, body)| (StatusCode::from_u16(status).unwrap(), body)).unwrap()
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/hooks", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, app).into_future());
        Ok(Self { url, requests, answer })
    }

    fn answers(&self, status: u16, body: &str) {
        self.answer.send_replace(Some((status, body.into())));
    }

    fn requests(&self) -> Vec<(HeaderMap, Bytes)> {
        self.requests.lock().unwrap().clone()
    }

    /// The payload of each request, which is a number.
    fn numbers(&self) -> Vec<i64> {
        let number = |(_, body): (_, Bytes)| serde_json::from_slice::<Value>(&body).ok()?["data"].as_i64();
        self.requests().into_iter().filter_map(number).collect()
    }

    async fn until_it_has(&self, count: usize) -> Result<()> {
        until("requests to arrive", async || Ok((self.requests().len() >= count).then_some(()))).await
    }
}

/// A database whose destination `customers` has endpoints.
struct Service {
    stage: Stage,
}

impl Service {
    /// No worker runs yet.
    async fn new() -> Result<Self> {
        let mut stage = Stage::new().await?;
        stage.postroom = stage.postroom.with_secret_key(Some(SecretKey::generate()));
        let service = Self { stage };
        service.start(LOOPBACK, patient()).await?.shutdown().await;
        Ok(service)
    }

    async fn start(&self, settings: &str, policy: Policy) -> Result<RunningWorker> {
        let config: DestinationConfig = toml::from_str(&format!("name = 'customers'\nkind = 'endpoints'\n{settings}"))?;
        let worker = self.stage.postroom.worker().relay(config.relay().await?.policy(policy));
        Ok(worker.poll_interval(Duration::from_millis(20)).start().await?)
    }

    fn tenant(&self, name: &str) -> TenantAdmin {
        self.stage.admin().for_tenant(&name.parse().unwrap()).unwrap()
    }

    /// Those of acme.
    fn endpoints(&self) -> Endpoints {
        self.tenant("acme").endpoints()
    }

    async fn add(&self, customer: &Customer) -> Result<Endpoint> {
        Ok(self.endpoints().add(&NewEndpoint::new(&customer.url)).await?.endpoint)
    }

    /// Emits through SQL, with the number as the payload.
    async fn emit_for(&self, tenant: &str, event_type: &str, order: &str, number: i64) -> Result<Id> {
        let emit =
            sqlx::query_scalar("select postroom.emit($1, 'order', $2, $3, to_json($4), destination => 'customers')");
        Ok(emit.bind(tenant).bind(order).bind(event_type).bind(number).fetch_one(self.stage.postroom.pool()).await?)
    }

    /// An event of acme, about an order of its own.
    async fn emit(&self, number: i64) -> Result<Id> {
        self.emit_for("acme", "order.paid", &number.to_string(), number).await
    }

    async fn until_state(&self, id: Id, state: State) -> Result<Summary> {
        let reached = async || Ok(Some(self.tenant("acme").get(id).await?).filter(|event| event.state == state));
        until(state.as_str(), reached).await
    }

    async fn until_endpoint(&self, id: Id, holds: impl Fn(&Endpoint) -> bool) -> Result<Endpoint> {
        until("the endpoint to change", async || Ok(Some(self.endpoints().get(id).await?).filter(&holds))).await
    }

    async fn count(&self, query: &'static str) -> Result<i64> {
        Ok(sqlx::query_scalar(query).fetch_one(&self.stage.observer).await?)
    }

    async fn until_drained(&self) -> Result<()> {
        until("all to be sent", async || {
            Ok((self.count("select count(*) from postroom.work").await? == 0).then_some(()))
        })
        .await
    }
}

fn field_of<T: std::fmt::Debug>(result: postroom::Result<T>) -> String {
    match result {
        Err(postroom::Error::Invalid { field, problem }) if !problem.contains("hunter2") => field,
        other => format!("{other:?}"),
    }
}
