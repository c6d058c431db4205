//! A replica's network path to the database.

use std::io;
use std::net::Ipv4Addr;

use tokio::io::{copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// What becomes of the connections that are open. Later ones work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Break {
    Cut,
    /// Nothing passes any more, and neither end is told, even when the other hangs up.
    Swallow,
    /// Statements and commits still arrive, but their answers do not.
    SwallowReplies,
}

pub struct Wire {
    pub port: u16,
    breaks: broadcast::Sender<Break>,
    detour: watch::Sender<Option<u16>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Wire {
    pub async fn to(target: watch::Receiver<u16>) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let port = socket.local_addr().unwrap().port();
        let breaks = broadcast::Sender::new(64);
        let subscriptions = breaks.clone();
        let (detour, detoured) = watch::channel(None);
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                let port = detoured.borrow().unwrap_or(*target.borrow());
                connections.spawn(carry(client, port, subscriptions.subscribe()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { port, breaks, detour, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// New connections go to this port, or with `None` to the target again.
    pub fn detour(&self, port: Option<u16>) {
        self.detour.send_replace(port);
    }

    pub fn suffer(&self, how: Break) {
        // With no connection open there is nothing to break.
        let _ = self.breaks.send(how);
    }
}

async fn carry(mut client: TcpStream, port: u16, mut breaks: broadcast::Receiver<Break>) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let how = tokio::select! {
        ended = copy_bidirectional(&mut client, &mut server) => return ended.map(drop),
        how = breaks.recv() => how.unwrap_or(Break::Cut),
    };
    if how == Break::Cut {
        return Ok(());
    }
    let silence = async {
        if how == Break::SwallowReplies {
            let _ = copy(&mut client, &mut server).await;
        }
        std::future::pending::<()>().await;
    };
    tokio::select! {
        () = silence => {}
        () = async { while breaks.recv().await.is_ok_and(|how| how != Break::Cut) {} } => {}
    }
    Ok(())
}
