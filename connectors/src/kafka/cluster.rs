use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{Error, Tls};

/// A user name and password for a Kafka cluster.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: SecretString,
}

/// How the password is sent.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
}

/// The settings that a source and a destination share.
pub(super) struct Cluster<'a> {
    pub brokers: &'a [String],
    pub tls: Option<&'a Tls>,
    pub sasl: Option<&'a Sasl>,
    pub properties: &'a BTreeMap<String, SecretString>,
}

type Properties<'a> = &'a [(&'a str, &'a str)];

impl Cluster<'_> {
    /// The user's properties may change `defaults`. They may not touch `fixed`, on which the
    /// delivery guarantees rest.
    pub fn client(&self, defaults: Properties, fixed: Properties) -> Result<ClientConfig, Error> {
        if self.brokers.is_empty() {
            return Err(Error::setting("brokers", "must name at least one"));
        }
        let mut config = ClientConfig::new();
        config
            .set_log_level(RDKafkaLogLevel::Warning)
            .set("bootstrap.servers", self.brokers.join(","))
            .set("client.id", "postroom")
            .set("reconnect.backoff.max.ms", "5000")
            .set("socket.keepalive.enable", "true");
        self.secure(&mut config)?;
        for (name, value) in defaults.iter().chain(fixed) {
            config.set(*name, *value);
        }
        for (name, value) in self.properties {
            if fixed.iter().any(|(fixed, _)| name == fixed) {
                let problem = "is set by Postroom and cannot be changed";
                return Err(Error::setting(format!("properties.{name}"), problem));
            }
            config.set(name, value.expose_secret());
        }
        Ok(config)
    }

    fn secure(&self, config: &mut ClientConfig) -> Result<(), Error> {
        let protocol = match (self.tls, self.sasl) {
            (None, None) => "plaintext",
            (None, Some(_)) => "sasl_plaintext",
            (Some(_), None) => "ssl",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        config.set("security.protocol", protocol);
        if let Some(tls) = self.tls {
            if let Some(authorities) = tls.authorities()? {
                config.set("ssl.ca.pem", authorities);
            } else if !environment_names_roots() {
                // A vendored OpenSSL would look only in /usr/local/ssl. This tries each system's usual place.
                config.set("ssl.ca.location", "probe");
            }
            if let Some(identity) = tls.identity()? {
                config.set("ssl.certificate.pem", identity.certificates);
                config.set("ssl.key.pem", identity.key);
            }
        }
        if let Some(sasl) = self.sasl {
            let mechanism = match sasl.mechanism {
                Mechanism::Plain => "PLAIN",
                Mechanism::ScramSha256 => "SCRAM-SHA-256",
                Mechanism::ScramSha512 => "SCRAM-SHA-512",
            };
            config
                .set("sasl.mechanism", mechanism)
                .set("sasl.username", &sasl.username)
                .set("sasl.password", sasl.password.expose_secret());
        }
        Ok(())
    }
}

/// OpenSSL obeys these however it is linked, as the other connectors do. A probe would ignore them.
fn environment_names_roots() -> bool {
    ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| std::env::var_os(name).is_some_and(|path| !path.is_empty()))
}

/// The library's own text for a bad property ends with the value, which may be a password.
pub(super) fn bad_settings(error: KafkaError) -> Error {
    match error {
        KafkaError::ClientConfig(_, problem, name, value) => {
            let problem = problem.replace(&format!("\"{value}\" "), "");
            Error::setting(format!("properties.{name}"), format!("is refused: {problem}"))
        }
        error => Error::setting("kind", format!("`kafka` refuses these settings: {error}")),
    }
}
