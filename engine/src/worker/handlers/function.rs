//! Consumers written as PostgreSQL functions.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use crate::db::{find_function, literal};
use crate::worker::leased::Leased;
use crate::{Error, Failure, Result, Tx};

/// An error's context goes on from the function into the wrapper that confines it. The first such line names one of these.
const WRAPPER_FRAMES: [&str; 4] = [
    "postroom.next_message(",
    "postroom.refuse_forged_statements(",
    "postroom.run_deferred(",
    "postroom.check_constraints(",
];

/// A function that exists, and that its consumer's role may execute.
pub(super) struct Function {
    statement: Arc<str>,
}

impl Function {
    /// Finds it as the consumer's role, in `tx`. A `confined` one cannot leave that role.
    pub async fn resolve(tx: &mut Tx, configured: &str, confined: bool) -> Result<Self> {
        let name = find_function(&mut **tx, configured, "postroom.message").await?;
        let statement = if confined {
            check_wrapper(tx, &name).await?;
            format!("select postroom.call_confined({}, $1, $2) is null", literal(&name))
        } else {
            check_authors(tx, &name).await?;
            format!(
                "select {name}(m) is null from unnest($1, $2) sent (fields, body), postroom.next_message(sent.fields, sent.body) m"
            )
        };
        Ok(Self { statement: statement.into() })
    }

    /// Calls it for each message in turn, in one statement, which a function has no way to commit.
    pub async fn call(&self, tx: &mut Tx, messages: &[Leased]) -> Result<(), Failure> {
        let fields = messages.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let bodies: Vec<&[u8]> = messages.iter().map(|message| &*message.body).collect();
        let call = sqlx::query(AssertSqlSafe(self.statement.clone())).bind(fields).bind(bodies);
        call.execute(&mut **tx).await.map_err(|error| without_wrapper(error.into()))?;
        // What it emitted cannot be seen from here, so assume that it did.
        tx.emitted = true;
        Ok(())
    }
}

async fn check_wrapper(tx: &mut Tx, name: &str) -> Result<()> {
    match sqlx::query("select postroom.wrapper_for($1)").bind(name).execute(&mut **tx).await.map_err(Error::from) {
        Err(Error::Refused(problem)) => Err(Error::Setup(problem)),
        Err(error @ Error::Database(_)) => {
            Err(Error::Setup(format!("its role cannot create the temporary function that confines it: {error}")))
        }
        other => other.map(drop),
    }
}

/// A function with no role runs as the login, so whoever can change what it runs has that login's rights.
async fn check_authors(tx: &mut Tx, name: &str) -> Result<()> {
    let author = sqlx::query_scalar::<_, Option<String>>(
        "select postroom.narrow_author_of(($1 || '(postroom.message)')::regprocedure)",
    );
    match author.bind(name).fetch_one(&mut **tx).await? {
        None => Ok(()),
        Some(author) => Err(Error::Setup(format!(
            "it has no role, so {name} would run with all of this login's rights, and the narrow login {author}; \
             give the consumer a role"
        ))),
    }
}

fn without_wrapper(mut failure: Failure) -> Failure {
    let frame = WRAPPER_FRAMES.iter().filter_map(|frame| failure.error.find(frame)).min();
    if let Some(line) = frame.and_then(|frame| failure.error[..frame].rfind('\n')) {
        failure.error.truncate(line);
    }
    failure
}
