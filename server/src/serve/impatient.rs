use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use super::place::Place;

/// A socket that fails when the client is too slow with a request's header, or takes nothing of an answer.
/// hyper has no limit on writes, and only one limit for a header and the idle time before it.
pub struct Impatient<'a> {
    stream: Pin<&'a mut TcpStream>,
    place: &'a Place,
    header_limit: Duration,
    header_deadline: Pin<Box<Sleep>>,
    write_limit: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl<'a> Impatient<'a> {
    pub fn new(stream: &'a mut TcpStream, place: &'a Place, header_limit: Duration, write_limit: Duration) -> Self {
        let header_deadline = Box::pin(sleep(header_limit));
        Self { stream: Pin::new(stream), place, header_limit, header_deadline, write_limit, stalled: None }
    }
}

impl AsyncRead for Impatient<'_> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = self.stream.as_mut().poll_read(cx, buffer);
        if read.is_ready() && self.place.begin_header() {
            let deadline = Instant::now() + self.header_limit;
            self.header_deadline.as_mut().reset(deadline);
        } else if read.is_pending() && self.place.awaits_header() {
            ready!(self.header_deadline.as_mut().poll(cx));
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl AsyncWrite for Impatient<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.stream.as_mut().poll_write_vectored(cx, slices);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let limit = self.write_limit;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(limit))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(cx)
    }
}
