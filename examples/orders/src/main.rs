//! Serves the order service on 127.0.0.1:3000. It has no authentication, so keep it on loopback.
//!
//! Its login needs `--accept payments --consume billing --relay default --emit`, and `postroom serve` does the upkeep.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use postroom::{Accepted, Destination, Error, Event, Failure, Postroom, Relay, Tenant};
use postroom_example_orders::{Payment, SCHEMA, billing, place_order, receive_payment};

type Answer<T> = Result<Json<T>, (StatusCode, String)>;

#[derive(serde::Deserialize)]
struct NewOrder {
    cents: std::num::NonZeroU32,
}

struct Stdout;

impl Destination for Stdout {
    async fn publish(&self, event: &Event) -> Result<(), Failure> {
        println!("{} {} {}", event.tenant, event.event_type, String::from_utf8_lossy(&event.body));
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let postroom = Postroom::connect(&std::env::var("DATABASE_URL")?).await?;
    sqlx::raw_sql(SCHEMA).execute(postroom.pool()).await?;
    let worker = postroom.worker().consumer(billing()).relay(Relay::new("default", Stdout)).start().await?;

    let routes = Router::new().route("/{tenant}/orders", post(order)).route("/{tenant}/payments", post(payment));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    axum::serve(listener, routes.with_state(postroom)).with_graceful_shutdown(interrupted).await?;

    worker.shutdown().await;
    Ok(())
}

async fn order(State(postroom): State<Postroom>, Path(tenant): Path<Tenant>, Json(new): Json<NewOrder>) -> Answer<i64> {
    answer(place_order(&postroom, &tenant, new.cents.get().into()).await)
}

async fn payment(
    State(postroom): State<Postroom>,
    Path(tenant): Path<Tenant>,
    Json(payment): Json<Payment>,
) -> Answer<Accepted> {
    answer(receive_payment(&postroom, &tenant, &payment).await)
}

fn answer<T>(result: postroom::Result<T>) -> Answer<T> {
    result.map(Json).map_err(|error| match error {
        Error::Invalid { .. } | Error::TooLarge { .. } => (StatusCode::BAD_REQUEST, error.to_string()),
        // A database's error can quote what the caller must not see.
        _ => {
            eprintln!("could not answer: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "try again".into())
        }
    })
}
