use std::time::Duration;

use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties};
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Tls, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Seconds. Without heartbeats, a connection that swallows bytes would never be noticed.
const HEARTBEAT: u16 = 15;

/// How to reach one broker.
pub(super) struct Server {
    uri: AMQPUri,
    authorities: Option<String>,
    identity: Option<tls::Identity>,
}

impl Server {
    pub fn new(url: &SecretString, files: &Tls) -> Result<Self, Error> {
        let mut uri: AMQPUri = url
            .expose_secret()
            .parse()
            .map_err(|_| Error::setting("url", "must look like amqps://user:password@host:5671/vhost"))?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT);
        if uri.scheme == AMQPScheme::AMQP {
            files.refuse_files("amqps")?;
        }
        tls::ensure_provider();
        Ok(Self { uri, authorities: files.authorities()?, identity: files.identity()? })
    }

    pub async fn connect(&self) -> Result<Connection, String> {
        let tls = OwnedTLSConfig {
            cert_chain: self.authorities.clone(),
            identity: self.identity.as_ref().map(|identity| OwnedIdentity::PKCS8 {
                pem: identity.certificates.clone().into(),
                key: identity.key.clone().into(),
            }),
        };
        let properties = ConnectionProperties::default().with_connection_name("postroom".into());
        let connecting = async {
            let runtime = lapin::runtime::default_runtime()?;
            Connection::connect_uri_with_config(self.uri.clone(), properties, tls, runtime).await
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(connection) => connection.map_err(|error| error.to_string()),
            Err(_) => Err(format!("no answer within {CONNECT_TIMEOUT:?}")),
        }
    }
}
