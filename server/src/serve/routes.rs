use axum::{Router, middleware};

use super::metrics::{self, Metrics};
use super::pools::Pools;
use super::probes;
use crate::api::{self, Api, BodyLimits};
use crate::config::Config;

pub fn router(pools: &Pools, config: &Config, hooks: Router) -> Router {
    let metrics = Metrics::new(pools);
    let api = Api {
        ingress: pools.ingress.clone(),
        operations: pools.console.clone(),
        bodies: BodyLimits::new(&config.http),
        // The database's own time-outs end a request first, unless the database has gone silent.
        patience: config.database.acquire_timeout.get() + config.database.statement_timeout.get(),
    };
    Router::new()
        .merge(hooks)
        .merge(probes::router(pools.ingress.clone()))
        .merge(metrics.router())
        .merge(api::router(api.clone()))
        .fallback_service(console(pools, config, api))
        .layer(middleware::from_fn_with_state(metrics, metrics::observe))
}

#[cfg(feature = "console")]
fn console(pools: &Pools, config: &Config, api: Api) -> Router {
    let options = crate::console::Options {
        secure_cookies: config.http.secure_cookies(),
        public_origin: config.http.public_url.clone(),
    };
    crate::console::router(pools.console.clone(), options).layer(middleware::from_fn_with_state(api, api::read_form))
}

#[cfg(not(feature = "console"))]
fn console(_: &Pools, _: &Config, _: Api) -> Router {
    Router::new().fallback(api::no_such_route)
}
