//! Consumers written as PostgreSQL functions.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use super::consumer::Call;
use crate::worker::Leased;
use crate::{Error, Failure, Result, Tx};

/// A function that exists, and that its consumer's role may execute.
#[derive(Clone)]
pub(super) struct Function {
    statement: Arc<str>,
}

impl Function {
    /// Finds it as the consumer's role, in `tx`. From then on it is called by the name that the catalog
    /// gives, quoted, so the configured text never becomes SQL.
    pub async fn resolve(tx: &mut Tx, configured: &str) -> Result<Self> {
        let found = sqlx::query_as::<_, (String, bool)>(
            "select format('%s.%I', pronamespace::regnamespace, proname), has_function_privilege(oid, 'execute')
             from pg_proc
             where oid = to_regprocedure($1 || '(postroom.message)') and prokind = 'f'",
        );
        let problem = match found.bind(configured).fetch_optional(&mut **tx).await.map_err(Error::from) {
            Ok(Some((name, true))) => {
                let statement = format!(
                    "select {name}(m) is null from unnest($1) m, set_config('postroom.handling', m.id::text, true)"
                );
                return Ok(Self { statement: statement.into() });
            }
            Ok(Some((name, false))) => format!("its role may not execute {name}; GRANT EXECUTE to it"),
            Ok(None) => format!("there is no function {configured}(postroom.message); create it first"),
            Err(Error::Database(error)) => format!("cannot look up the function {configured}: {error}"),
            Err(error) => return Err(error),
        };
        Err(Error::Setup(problem))
    }

    /// Calls it for each message in turn, in one statement, which a function has no way to commit.
    pub async fn call(&self, tx: &mut Tx, messages: &[Leased]) -> Result<(), Failure> {
        sqlx::query(AssertSqlSafe(self.statement.clone())).bind(messages).execute(&mut **tx).await?;
        // What it emitted cannot be seen from here, so assume that it did.
        tx.emitted = true;
        Ok(())
    }

    pub fn into_call(self) -> Call {
        Arc::new(move |tx, message| {
            let function = self.clone();
            Box::pin(async move { function.call(tx, &[message]).await })
        })
    }
}
