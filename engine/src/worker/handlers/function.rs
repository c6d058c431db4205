//! Consumers written as PostgreSQL functions.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use crate::db::find_function;
use crate::worker::leased::Leased;
use crate::{Failure, Result, Tx};

/// A function that exists, and that its consumer's role may execute.
pub(super) struct Function {
    statement: Arc<str>,
}

impl Function {
    /// Finds it as the consumer's role, in `tx`.
    pub async fn resolve(tx: &mut Tx, configured: &str) -> Result<Self> {
        let name = find_function(&mut **tx, configured, "postroom.message").await?;
        let statement = format!(
            "select {name}(m) is null from unnest($1, $2) sent (fields, body), postroom.next_message(sent.fields, sent.body) m"
        );
        Ok(Self { statement: statement.into() })
    }

    /// Calls it for each message in turn, in one statement, which a function has no way to commit.
    pub async fn call(&self, tx: &mut Tx, messages: &[Leased]) -> Result<(), Failure> {
        let fields = messages.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let bodies: Vec<&[u8]> = messages.iter().map(|message| &*message.body).collect();
        sqlx::query(AssertSqlSafe(self.statement.clone())).bind(fields).bind(bodies).execute(&mut **tx).await?;
        // What it emitted cannot be seen from here, so assume that it did.
        tx.emitted = true;
        Ok(())
    }
}
