use std::path::PathBuf;

use tempfile::TempDir;
use tokio::process::Command;

use super::run;

/// A private certificate authority, with the certificate that it has issued to 127.0.0.1.
pub struct Authority(TempDir);

impl Authority {
    pub async fn named(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        for options in [
            format!("-subj /CN={name} -keyout root.key -out root.crt"),
            "-subj /CN=server -keyout server.key -out server.crt -CA root.crt -CAkey root.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
                .into(),
        ] {
            let line = format!("req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 {options}");
            run(Command::new("openssl").args(line.split(' ')).current_dir(&folder), "").await.ok();
        }
        Self(folder)
    }

    /// `root.crt`, `server.crt` or `server.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}
