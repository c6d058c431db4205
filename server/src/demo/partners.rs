use std::net::Ipv4Addr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use bytes::Bytes;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// Long enough for events to go DEAD. A requeue afterwards delivers them.
const OUTAGE: Duration = Duration::from_secs(10 * 60);

type BrokeAt = Arc<OnceLock<Instant>>;

/// The outside services that receive the shops' events, on a loopback port of their own.
pub struct Partners {
    pub url: String,
    broke_at: BrokeAt,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Partners {
    pub async fn start() -> std::io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let broke_at = BrokeAt::default();
        let router = Router::new()
            .route("/mailer", post(async |_: Bytes| StatusCode::NO_CONTENT))
            .route("/chat", post(async |_: Bytes| "ok"))
            .route("/shops/{shop}/orders", post(async |_: Bytes| r#"{"received":true}"#))
            .route("/shops/{shop}/erp", post(bookkeeping))
            .route("/warehouse", post(warehouse))
            .with_state(broke_at.clone());
        Ok(Self {
            url: format!("http://{}", socket.local_addr()?),
            broke_at,
            _server: AbortOnDropHandle::new(tokio::spawn(axum::serve(socket, router).into_future())),
        })
    }

    /// The warehouse fails for a while, and one shop's bookkeeping for good.
    pub fn break_down(&self) {
        self.broke_at.get_or_init(Instant::now);
    }
}

async fn warehouse(State(broke_at): State<BrokeAt>, _: Bytes) -> StatusCode {
    match broke_at.get() {
        Some(at) if at.elapsed() < OUTAGE => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::NO_CONTENT,
    }
}

async fn bookkeeping(State(broke_at): State<BrokeAt>, _: Bytes) -> (StatusCode, &'static str) {
    match broke_at.get() {
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, r#"{"error":"the ledger is closed for the year-end audit"}"#),
        None => (StatusCode::OK, r#"{"booked":true}"#),
    }
}
