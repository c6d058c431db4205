use std::io::{IsTerminal, stdin};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use postroom::Error;
use postroom::access::SecretString;
use postroom::admin::{Admin, Grant, Role};

use super::arguments::ScopeArgs;
use super::output::{Output, blank, joined, row, tenant_or_all, time};

#[derive(Subcommand)]
pub enum Command {
    /// Create an account; an existing one gets the password and the role
    Add {
        email: String,
        /// viewer, operator or admin
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        scope: ScopeArgs,
        #[command(flatten)]
        password: PasswordArgs,
    },
    /// List accounts and their grants
    List,
    /// Give an account a role, in place of any that it had there
    Grant {
        email: String,
        /// viewer, operator or admin
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Take a role away
    Revoke {
        email: String,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Set a new password, which ends the account's sessions
    Password {
        email: String,
        #[command(flatten)]
        password: PasswordArgs,
    },
    /// Remove an account; what it did stays in the audit
    Remove { email: String },
}

#[derive(Args)]
pub struct PasswordArgs {
    /// Read the password from standard input, in place of asking for it
    #[arg(long)]
    password_stdin: bool,
}

impl Command {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Add { email, role, scope, password } => {
                let (password, grant) = (password.read()?, Grant { scope: scope.scope(), role });
                let held = format!("{role} of {}", tenant_or_all(scope.tenant));
                match admin.add_operator(&email, &password, &grant).await {
                    Ok(()) => output.done(format_args!("Added {email} as {held}.")),
                    Err(Error::Refused(_)) => {
                        admin.set_password(&email, &password).await?;
                        admin.grant(&email, &grant).await?;
                        output.done(format_args!("{email} had an account. It now has this password, and is {held}."))
                    }
                    Err(error) => Err(error.into()),
                }
            }
            Self::List => {
                output.list(&admin.operators().await?, ["email", "grants", "confined to", "last sign-in"], |operator| {
                    let grants = operator
                        .grants
                        .iter()
                        .map(|held| format!("{} of {}", held.role, tenant_or_all(held.tenant.as_ref())));
                    row![
                        operator.email,
                        joined(grants),
                        blank(operator.confined_to.as_ref()),
                        time(operator.signed_in_at)
                    ]
                })
            }
            Self::Grant { email, role, scope } => {
                admin.grant(&email, &Grant { scope: scope.scope(), role }).await.with_context(|| email.clone())?;
                output.done(format_args!("{email} is {role} of {}.", tenant_or_all(scope.tenant)))
            }
            Self::Revoke { email, scope } => {
                let grant = format!("the grant of {email} on {}", tenant_or_all(scope.tenant.as_ref()));
                admin.revoke(&email, &scope.scope()).await.with_context(|| grant.clone())?;
                output.done(format_args!("Revoked {grant}."))
            }
            Self::Password { email, password } => {
                admin.set_password(&email, &password.read()?).await.with_context(|| email.clone())?;
                output.done(format_args!("Set the password of {email}, and ended its sessions."))
            }
            Self::Remove { email } => {
                admin.remove_operator(&email).await.with_context(|| email.clone())?;
                output.done(format_args!("Removed {email}."))
            }
        }
    }
}

impl PasswordArgs {
    fn read(&self) -> anyhow::Result<SecretString> {
        if stdin().is_terminal() {
            let password = rpassword::prompt_password("Password: ")?;
            ensure!(password == rpassword::prompt_password("Again: ")?, "the passwords differ");
            return Ok(password.into());
        }
        ensure!(self.password_stdin, "there is no terminal to ask for a password; pass it with --password-stdin");
        let mut line = String::new();
        stdin().read_line(&mut line).context("cannot read the password")?;
        Ok(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
    }
}
