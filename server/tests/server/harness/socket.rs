//! Requests that an HTTP client would not make.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{PATIENCE, Replica};

pub async fn open(replica: &Replica, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(replica.process.url().trim_start_matches("http://")).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// A short answer, which the server writes in one piece.
pub async fn next_answer(stream: &mut TcpStream) -> String {
    let mut answer = Vec::with_capacity(4096);
    timeout(PATIENCE, stream.read_buf(&mut answer)).await.expect("the server answers").unwrap();
    String::from_utf8(answer).unwrap()
}

pub async fn until_closed(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    timeout(PATIENCE, stream.read_to_string(&mut answer)).await.expect("the server hangs up").unwrap();
    answer
}
