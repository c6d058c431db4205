//! Compressed bodies.

use std::io::Read;

use axum::http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use super::Problem;

pub(super) const UNSUPPORTED: &str = "unsupported_encoding";

/// How much is inflated between two checks of the size.
const STEP: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
}

impl Coding {
    /// How a request says that its body is compressed, if it is.
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Problem> {
        let values = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
        let mut coding = None;
        for name in values.flat_map(|value| value.as_bytes().split(|&byte| byte == b',')) {
            coding = match (&name.trim_ascii().to_ascii_lowercase()[..], coding) {
                // The HTTP server has removed the chunks, and some clients put their charset in this header.
                (b"" | b"identity" | b"chunked" | b"utf-8" | b"utf8", _) => coding,
                (b"gzip" | b"x-gzip", None) => Some(Self::Gzip),
                (b"deflate", None) => Some(Self::Deflate),
                _ => {
                    let detail = "send the body uncompressed, or compressed once with gzip or deflate";
                    return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, UNSUPPORTED, detail));
                }
            };
        }
        Ok(coding)
    }

    /// `check` is given the size so far, and stops a body that grows too large.
    pub fn inflate(self, compressed: &[u8], check: impl Fn(usize) -> Result<(), Problem>) -> Result<Bytes, Problem> {
        let mut decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Deflate => Box::new(ZlibDecoder::new(compressed)),
        };
        let damaged = |_| Problem::malformed("the body is not compressed as Content-Encoding says").in_field("body");
        let mut bytes = Vec::new();
        while decoder.by_ref().take(STEP).read_to_end(&mut bytes).map_err(damaged)? > 0 {
            check(bytes.len())?;
        }
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }
}
