use std::process::{ExitStatus, Stdio};

use tokio::process::Command;

use super::Result;

const URL: &str = "POSTROOM_TEST_CHILD_URL";

/// The running test again, in a process of its own, which can then really crash or have another clock.
pub struct Child(tokio::process::Child);

impl Child {
    /// The database to work on, if this process is such a child.
    pub fn url() -> Option<String> {
        std::env::var(URL).ok()
    }

    /// `wrapper` is a command to run it under, or empty.
    pub fn spawn(test: &str, url: &str, wrapper: &[&str]) -> Result<Self> {
        let mut command = Command::new("env");
        command.args(wrapper).arg(std::env::current_exe()?).args(["--exact", test, "--include-ignored"]);
        Ok(Self(command.env(URL, url).stdout(Stdio::null()).kill_on_drop(true).spawn()?))
    }

    pub fn exited(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.0.try_wait()?)
    }

    pub async fn wait(mut self) -> Result<ExitStatus> {
        Ok(self.0.wait().await?)
    }
}
