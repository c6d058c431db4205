use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, PgConnection};
use tokio::time::timeout;

use super::NewReceipt;
use crate::db::{Batched, Mode};
use crate::handle::CALL_LIMIT;
use crate::words::words;
use crate::{Error, Id, Postroom, Queue, Result, State, Transaction, Tx};

/// How long an accept waits for a transaction that holds the same identity or ordering key.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// A shared commit that meets one breaks up much sooner, so that only the message concerned waits.
const SHARED_LOCK_WAIT: Duration = Duration::from_millis(250);

words! {
    /// What became of a delivery. Each of the three is stored, so each may be acknowledged.
    Outcome as "outcome" {
        /// It is new.
        Accepted = "accepted",
        /// Its identity is known, with the same content. Nothing changed.
        Duplicate = "duplicate",
        /// Its identity is known, with other content. The receipt stays as it was, and this delivery is
        /// kept beside it as evidence.
        Conflict = "conflict",
    }
}

/// The answer to a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Accepted {
    /// Whether the message was new.
    pub outcome: Outcome,
    /// The receipt that holds its identity.
    pub id: Id,
    /// That receipt's state.
    pub state: State,
}

/// Accepts a message inside your transaction. Acknowledge it only once that has committed.
///
/// ```no_run
/// # async fn example(pool: sqlx::PgPool, receipt: postroom::NewReceipt) -> postroom::Result<()> {
/// let mut tx = pool.begin().await?;
/// postroom::accept(&mut tx, receipt).await?;
/// tx.commit().await?;
/// # Ok(()) }
/// ```
pub async fn accept(tx: &mut impl Transaction, receipt: NewReceipt) -> Result<Accepted> {
    only(store(tx, &[receipt], None).await?)
}

impl Postroom {
    /// Stores a message durably. Once this returns `Ok`, acknowledge it.
    ///
    /// Concurrent calls share a commit. It answers within 10 s; after an error the message may or may
    /// not be stored, and sending it again is always safe.
    pub async fn accept(&self, receipt: NewReceipt) -> Result<Accepted> {
        let accept = async {
            match self.coalescer().submit(self, receipt.clone())?.await {
                Ok(result) => result,
                // The shared commit failed, perhaps over somebody else's message.
                Err(_) => only(self.accept_alone(&[receipt]).await?),
            }
        };
        timeout(CALL_LIMIT, accept).await?
    }

    /// Stores up to 10,000 messages in one commit, and returns a result for each, in order. Those with
    /// the same ordering key keep their order.
    pub async fn accept_batch(&self, receipts: Vec<NewReceipt>) -> Result<Vec<Result<Accepted>>> {
        let bytes: usize = receipts.iter().map(|receipt| receipt.0.body.len()).sum();
        if receipts.len() > 10_000 || bytes > 256 << 20 {
            return Err(Error::invalid("receipts", "a batch must be at most 10000 messages and 256 MiB"));
        }
        timeout(3 * CALL_LIMIT, self.accept_alone(&receipts)).await?
    }

    async fn accept_alone(&self, receipts: &[NewReceipt]) -> Result<Vec<Result<Accepted>>> {
        let mut tx = Tx::begin(self.pool(), Mode::Write.begin()).await?;
        let results = store(&mut tx, receipts, Some(LOCK_WAIT)).await?;
        tx.commit().await?;
        self.wake_consumers(receipts);
        Ok(results)
    }

    pub(crate) fn wake_consumers(&self, receipts: &[NewReceipt]) {
        let consumers: BTreeSet<_> = receipts.iter().map(|receipt| &receipt.0.consumer).collect();
        for consumer in consumers {
            self.wake(&Queue::Consumer(consumer.clone()));
        }
    }
}

impl Batched for NewReceipt {
    type Answer = Result<Accepted>;

    fn bytes(&self) -> usize {
        self.0.body.len()
    }

    async fn write(postroom: &Postroom, receipts: &[Self]) -> Result<Vec<Self::Answer>> {
        let answers = store(&mut *postroom.connection().await?, receipts, Some(SHARED_LOCK_WAIT)).await?;
        postroom.wake_consumers(receipts);
        Ok(answers)
    }
}

#[derive(sqlx::FromRow)]
struct Answer {
    outcome: String,
    id: Option<Id>,
    state: Option<State>,
    problem: Option<String>,
}

pub(crate) async fn store(
    connection: &mut PgConnection,
    receipts: &[NewReceipt],
    max_wait: Option<Duration>,
) -> Result<Vec<Result<Accepted>>> {
    let mut arguments = PgArguments::default();
    arguments.add(max_wait).map_err(sqlx::Error::Encode)?;
    let receipts = NewReceipt::bind_all(receipts, &mut arguments)?;
    let statement =
        format!("select outcome, id, state, problem from postroom.accept_batch({receipts}, $1) order by item");
    let answers: Vec<Answer> = sqlx::query_as_with(AssertSqlSafe(statement), arguments).fetch_all(connection).await?;

    let results = answers.into_iter().map(|answer| match (answer.id, answer.state, answer.problem) {
        (Some(id), Some(state), _) => Ok(Accepted { outcome: answer.outcome.parse()?, id, state }),
        (_, _, Some(problem)) => Err(Error::from_problem(&problem)),
        _ => Err(Error::BacklogFull),
    });
    Ok(results.collect())
}

fn only(results: Vec<Result<Accepted>>) -> Result<Accepted> {
    results.into_iter().next().expect("accept_batch answers every item")
}
