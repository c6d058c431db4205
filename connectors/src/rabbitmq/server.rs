use std::time::Duration;

use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties, ErrorKind};
use secrecy::{ExposeSecret, SecretString};

use super::transport;
use crate::{Error, Tls, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Seconds. Without heartbeats, a connection that swallows bytes would never be noticed.
const HEARTBEAT: u16 = 15;

const WRONG_PROTOCOL: &str = "the port speaks another protocol; check that `url` has amqps:// for the TLS port, \
                              usually 5671, or amqp:// for the plain one, usually 5672";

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
        // To the letter of the specification, a URL that ends in a slash names the virtual host "".
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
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
        let connecting = transport::connect(self.uri.clone(), tls, properties);
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(connection) => connection.map_err(|error| explain(&error)),
            Err(_) => Err(format!("no answer within {CONNECT_TIMEOUT:?}")),
        }
    }
}

/// With TLS at one end only, the first answer is gibberish to whichever parser gets it.
fn explain(error: &lapin::Error) -> String {
    let gibberish = match error.kind() {
        ErrorKind::ParsingError(_) => true,
        ErrorKind::IOError(error) => {
            matches!(error.get_ref().and_then(|it| it.downcast_ref()), Some(rustls::Error::InvalidMessage(_)))
        }
        _ => false,
    };
    if gibberish { WRONG_PROTOCOL.to_owned() } else { error.to_string() }
}
