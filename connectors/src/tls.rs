use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Error;

/// PEM files for a TLS client. With none of them, it trusts the system's roots and shows no
/// certificate.
#[derive(Clone, Debug, Default, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[builder(on(PathBuf, into))]
#[non_exhaustive]
pub struct Tls {
    /// Certificate authorities to trust beside the system's roots, or for Kafka in place of them.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate chain, for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The client's unencrypted private key.
    pub key_file: Option<PathBuf>,
}

pub(crate) struct Identity {
    pub certificates: String,
    pub key: String,
}

impl Tls {
    /// Refuses files that a plain connection would ignore. `secure` is the scheme that would use them.
    pub(crate) fn refuse_files(&self, secure: &str) -> Result<(), Error> {
        match self {
            Self { ca_file: None, cert_file: None, key_file: None } => Ok(()),
            _ => Err(Error::setting("tls", format!("needs a `url` that starts with {secure}://"))),
        }
    }

    pub(crate) fn authorities(&self) -> Result<Option<String>, Error> {
        let path = self.ca_file.as_deref();
        path.map(|path| read_pem("tls.ca_file", path)).transpose()
    }

    pub(crate) fn identity(&self) -> Result<Option<Identity>, Error> {
        match (&self.cert_file, &self.key_file) {
            (None, None) => Ok(None),
            (Some(certificates), Some(key)) => Ok(Some(Identity {
                certificates: read_pem("tls.cert_file", certificates)?,
                key: read_pem("tls.key_file", key)?,
            })),
            (Some(_), None) => Err(Error::setting("tls.cert_file", "needs `tls.key_file`")),
            (None, Some(_)) => Err(Error::setting("tls.key_file", "needs `tls.cert_file`")),
        }
    }
}

fn read_pem(field: &str, path: &Path) -> Result<String, Error> {
    let problem = match std::fs::read_to_string(path) {
        Ok(text) if text.contains("-----BEGIN ") => return Ok(text),
        Ok(_) => "it is not a PEM file".to_owned(),
        Err(error) => error.to_string(),
    };
    let path = path.display();
    Err(Error::setting(field, format!("names {path}: {problem}")))
}

/// Gives rustls a cryptography provider, unless the program has already chosen one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but sqlx already uses it and it builds anywhere")]
pub(crate) fn ensure_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
