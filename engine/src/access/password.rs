use std::sync::LazyLock;
use std::thread::available_parallelism;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, Result};

/// The shortest password that an account can be given.
pub const MIN_PASSWORD_CHARS: usize = 12;
const MAX_PASSWORD_BYTES: usize = 1024;

/// Hashing gets at most half of the cores, so that a flood of sign-ins leaves the rest to ingress.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4))));

static STRANGERS: Semaphore = Semaphore::const_new(32);

/// New passwords line up here, so that an admin who sets thousands cannot crowd out sign-ins.
static NEW_PASSWORDS: Semaphore = Semaphore::const_new(1);

/// A place among the bounded number of unknown callers who may wait for a hash.
pub(super) fn admit_stranger() -> Result<SemaphorePermit<'static>> {
    STRANGERS.try_acquire().map_err(|_| Error::Overloaded)
}

pub(super) async fn hash(password: &SecretString) -> Result<String> {
    let text = password.expose_secret();
    if text.chars().count() < MIN_PASSWORD_CHARS {
        return Err(Error::invalid("password", format!("must have at least {MIN_PASSWORD_CHARS} characters")));
    }
    if text.len() > MAX_PASSWORD_BYTES {
        return Err(Error::invalid("password", format!("must have at most {MAX_PASSWORD_BYTES} bytes")));
    }
    let password = password.clone();
    let _turn = NEW_PASSWORDS.acquire().await.map_err(|_| Error::Overloaded)?;
    off_the_runtime(move || Argon2::default().hash_password(password.expose_secret().as_bytes()))
        .await?
        .map(|hash| hash.to_string())
        .map_err(|error| Error::Setup(format!("cannot hash a password: {error}")))
}

pub(super) async fn verify(password: &SecretString, stored: Option<String>) -> Result<bool> {
    let password = password.clone();
    off_the_runtime(move || {
        let password = password.expose_secret().as_bytes();
        match stored.as_deref().map(PasswordHash::new) {
            Some(Ok(stored)) => Argon2::default().verify_password(password, &stored).is_ok(),
            _ => {
                // Spend the same time, or the delay would tell which accounts exist.
                let _ = std::hint::black_box(Argon2::default().hash_password(password));
                false
            }
        }
    })
    .await
}

async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let core = CORES.acquire().await.map_err(|_| Error::Overloaded)?;
    // The permit moves into the task: a caller who hangs up does not stop the hash.
    tokio::task::spawn_blocking(move || {
        let _core = core;
        work()
    })
    .await
    .map_err(|_| Error::Overloaded)
}
