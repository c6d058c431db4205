//! Puts [`Frames`] between the socket and lapin.

use std::future::ready;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use futures_util::{AsyncRead, AsyncReadExt, AsyncWrite, Stream, TryStreamExt, stream};
use lapin::tcp::{AMQPUriTcpExt, OwnedTLSConfig};
use lapin::uri::AMQPUri;
use lapin::{AsyncTcpStream, Connection, ConnectionProperties};

use super::frames::Frames;

pub(super) async fn connect(
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    properties: ConnectionProperties,
) -> lapin::Result<Connection> {
    let tokio = Runtime::tokio_current();
    let open = async move |uri: AMQPUri, _| {
        let socket = uri.connect_with_config_async(tls.as_ref(), &tokio).await?;
        // TLS, if there is any, lies beneath.
        Ok(AsyncTcpStream::Plain(Transport::over(socket)))
    };
    let runtime = Runtime::new(RuntimeParts::new(Tokio::current(), Timers(Tokio::current())));
    Connection::connector(uri, runtime, open, properties).await
}

struct Transport {
    reader: Pin<Box<dyn AsyncRead + Send>>,
    writer: Pin<Box<dyn AsyncWrite + Send>>,
}

impl Transport {
    fn over(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let (reader, writer) = socket.split();
        let frames = Frames::new(futures_util::io::BufReader::new(reader));
        let frames = stream::try_unfold(frames, |mut frames| async {
            let frame = frames.next().await?;
            Ok((!frame.is_empty()).then_some((frame, frames)))
        });
        Self { reader: Box::pin(Box::pin(frames).into_async_read()), writer: Box::pin(writer) }
    }
}

impl AsyncRead for Transport {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.reader.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.writer.as_mut().poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_flush(context)
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_close(context)
    }
}

/// lapin takes the type of its socket from a reactor, and asks that reactor only for timers.
#[derive(Clone, Debug)]
struct Timers(Tokio);

impl Reactor for Timers {
    type TcpStream = Transport;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn register<H>(&self, _: H) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<Transport, _>(io::ErrorKind::Unsupported.into())
    }

    fn tcp_connect_addr(&self, _: SocketAddr) -> impl Future<Output = io::Result<Transport>> + Send + 'static {
        ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
