use clap::Args;
use postroom::Migration;

use super::output::{Output, hint};
use crate::database::Database;

#[derive(Args)]
pub struct Migrate {
    /// Print the SQL for another migration tool, and touch no database
    #[arg(long)]
    print: bool,
    /// How the roles' names start; each database of a cluster needs its own [default: postroom]
    #[arg(long, env = "POSTROOM_ROLE_PREFIX", value_name = "PREFIX")]
    role_prefix: Option<String>,
    /// The server's login; for an application's, see `postroom login grant` [default: on installing, the one that migrates; on upgrading, none]
    #[arg(long, value_name = "LOGIN")]
    grant_to: Option<String>,
    /// Share roles that another database uses, whose logins can then read this one
    #[arg(long)]
    adopt_roles: bool,
}

impl Migrate {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let mut migration = Migration::default().adopt_roles(self.adopt_roles);
        if let Some(prefix) = &self.role_prefix {
            migration = migration.role_prefix(prefix)?;
        }
        if let Some(login) = &self.grant_to {
            migration = migration.grant_to(login);
        }
        if self.print {
            return output.bytes(migration.sql().as_bytes());
        }
        let pool = Database::from_environment().await?.command_pool();
        let applied = migration.run_with_progress(&pool, |progress| hint(progress)).await?;
        let sentence = match applied.as_slice() {
            [] => "The schema is up to date.".into(),
            [.., latest] => format!("The schema is now at version {latest}."),
        };
        output.result(&serde_json::json!({ "applied": applied }), sentence)
    }
}
