use std::sync::{Arc, Mutex};

use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Result;

/// A path to the test's own PostgreSQL that can be made to fail.
pub struct Proxy {
    pub options: PgConnectOptions,
    faults: Arc<Mutex<Faults>>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Faults {
    down: bool,
    cut: CancellationToken,
    silence: CancellationToken,
    lose_reply_to: Option<&'static str>,
}

impl Proxy {
    pub async fn to(url: &str) -> Result<Self> {
        let direct: PgConnectOptions = url.parse()?;
        let target = (direct.get_host().to_owned(), direct.get_port());
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let options =
            direct.host("127.0.0.1").port(listener.local_addr()?.port()).ssl_mode(sqlx::postgres::PgSslMode::Disable);

        let faults = Arc::<Mutex<Faults>>::default();
        let shared = faults.clone();
        let listener = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if !shared.lock().unwrap().down {
                    tokio::spawn(carry(client, target.clone(), shared.clone()));
                }
            }
        });
        Ok(Self { options, faults, _listener: AbortOnDropHandle::new(listener) })
    }

    /// While down, it has no connections and takes none.
    pub fn set_down(&self, down: bool) {
        let mut faults = self.faults.lock().unwrap();
        faults.down = down;
        std::mem::take(&mut faults.cut).cancel();
    }

    /// The connections that are open now stay open, and carry nothing ever again.
    pub fn silence(&self) {
        std::mem::take(&mut self.faults.lock().unwrap().silence).cancel();
    }

    /// The next statement with this text reaches the server, and the connection is cut when it answers.
    pub fn lose_reply_to(&self, text: &'static str) {
        self.faults.lock().unwrap().lose_reply_to = Some(text);
    }

    pub fn has_lost_the_reply(&self) -> bool {
        self.faults.lock().unwrap().lose_reply_to.is_none()
    }
}

async fn carry(mut client: TcpStream, target: (String, u16), faults: Arc<Mutex<Faults>>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (cut, silence) = {
        let faults = faults.lock().unwrap();
        (faults.cut.clone(), faults.silence.clone())
    };
    let (mut up, mut down, mut lose_reply) = (vec![0; 65536], vec![0; 65536], false);
    loop {
        tokio::select! {
            biased;
            () = cut.cancelled() => return Ok(()),
            () = silence.cancelled() => {
                cut.cancelled().await;
                return Ok(());
            }
            read = client.read(&mut up) => {
                let bytes = &up[..read?];
                if bytes.is_empty() {
                    return Ok(());
                }
                let text = String::from_utf8_lossy(bytes);
                lose_reply |= faults.lock().unwrap().lose_reply_to.take_if(|wanted| text.contains(*wanted)).is_some();
                server.write_all(bytes).await?;
            }
            read = server.read(&mut down) => {
                let bytes = &down[..read?];
                if bytes.is_empty() || lose_reply {
                    return Ok(());
                }
                client.write_all(bytes).await?;
            }
        }
    }
}
