//! What a worker's login must be allowed before the worker starts.

use crate::{DbRole, Error, Postroom, Queue, Result, Retention};

/// A narrow login's worker does no upkeep, so it must not be asked for any.
pub(super) async fn check(postroom: &Postroom, queues: &[Queue], retention: Retention) -> Result<()> {
    if postroom.is_narrow() && (queues.is_empty() || retention != Retention::default()) {
        return Err(Error::Setup(
            "a narrow login cannot do upkeep or apply retention; leave those to `postroom serve`, or to a worker \
             that has the server's login"
                .into(),
        ));
    }
    let (kinds, names): (Vec<_>, Vec<_>) = queues.iter().map(|queue| (queue.kind().as_str(), queue.name())).unzip();
    let mut tx = postroom.begin_as(DbRole::Worker).await?;
    let required =
        sqlx::query("select postroom.require_queues($1, $2)").bind(kinds).bind(names).execute(&mut *tx).await;
    match required.map_err(|error| Error::from(error).or_grant("--consume CONSUMER")) {
        Err(Error::Forbidden(problem)) => Err(Error::Setup(problem)),
        other => other.map(drop),
    }
}
