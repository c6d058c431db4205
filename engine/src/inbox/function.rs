//! Consumers written as PostgreSQL functions.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use super::consumer::Call;
use crate::{Error, Result, Tx};

/// Finds the function as the consumer's role, in `tx`. From then on it is called by the name that the
/// catalog gives, quoted, so the configured text never becomes SQL.
pub(super) async fn resolve(tx: &mut Tx, function: &str) -> Result<Call> {
    let found: Result<Option<(String, bool)>, _> = sqlx::query_as(
        "select format('%s.%I', pronamespace::regnamespace, proname), has_function_privilege(oid, 'execute')
         from pg_proc
         where oid = to_regprocedure($1 || '(postroom.message)') and prokind = 'f'",
    )
    .bind(function)
    .fetch_optional(&mut **tx)
    .await;

    let statement: Arc<str> = match found.map_err(Error::from) {
        Ok(Some((name, true))) => {
            format!("select {name}($1) is null from set_config('postroom.handling', ($1).id::text, true)").into()
        }
        Ok(Some((name, false))) => {
            return Err(Error::Setup(format!("its role may not execute {name}; GRANT EXECUTE to it")));
        }
        Ok(None) => {
            return Err(Error::Setup(format!("there is no function {function}(postroom.message); create it first")));
        }
        Err(Error::Database(error)) => {
            return Err(Error::Setup(format!("cannot look up the function {function}: {error}")));
        }
        Err(error) => return Err(error),
    };
    Ok(Arc::new(move |tx, message| {
        let statement = statement.clone();
        Box::pin(async move {
            sqlx::query(AssertSqlSafe(statement)).bind(message).execute(&mut **tx).await?;
            // What it emitted cannot be seen from here, so assume that it did.
            tx.emitted = true;
            Ok(())
        })
    }))
}
