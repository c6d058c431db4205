use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// Stands between the binary and a test's database, so that the database can be taken away.
pub struct Proxy {
    pub url: String,
    is_up: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(socket.local_addr().unwrap().port())).unwrap();

        let (is_up, watching) = watch::channel(true);
        let accepting = tokio::spawn(async move {
            while let Ok((mut client, _)) = socket.accept().await {
                let (mut watching, target) = (watching.clone(), target.clone());
                tokio::spawn(async move {
                    let relay = async {
                        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                    };
                    tokio::select! {
                        biased;
                        _ = watching.wait_for(|is_up| !is_up) => {}
                        _ = relay => {}
                    }
                });
            }
        });
        Self { url: url.into(), is_up, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Going down cuts every connection, and each new one at once.
    pub fn set_up(&self, is_up: bool) {
        self.is_up.send_replace(is_up);
    }
}
