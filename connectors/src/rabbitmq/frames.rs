//! Rewrites what the broker sends so that lapin can parse it.
//!
//! RabbitMQ passes on any bytes in a routing key, a text property or a header's name. lapin ends the
//! connection unless they are UTF-8, and the message would come back for ever.

use futures_util::{AsyncRead, AsyncReadExt};
use lapin::types::parsing::parse_value;

use crate::broker::Message;
use crate::name;

/// Put in `cluster_id`, a property that AMQP no longer uses, when some text had to be encoded.
pub(super) const NOT_UTF8: &str = "postroom:not-utf-8";

const METHOD_FRAME: u8 = 1;
const HEADER_FRAME: u8 = 2;
const BODY_FRAME: u8 = 3;
const HEARTBEAT_FRAME: u8 = 8;

/// The class and the method of `basic.deliver`.
const DELIVER: [u8; 4] = [0, 60, 0, 60];

enum Property {
    Text,
    Table,
    Fixed(usize),
}

/// The properties before `cluster_id`. Each is present if its flag is set, from the highest bit down.
const PROPERTIES: [Property; 13] = [
    Property::Text,     // content_type
    Property::Text,     // content_encoding
    Property::Table,    // headers
    Property::Fixed(1), // delivery_mode
    Property::Fixed(1), // priority
    Property::Text,     // correlation_id
    Property::Text,     // reply_to
    Property::Text,     // expiration
    Property::Text,     // message_id
    Property::Fixed(8), // timestamp
    Property::Text,     // type
    Property::Text,     // user_id
    Property::Text,     // app_id
];
const CLUSTER_ID_FLAG: u16 = 1 << 2;

/// The frames of a connection that consumes on one channel at most.
pub(super) struct Frames<R> {
    socket: R,
    /// Whether text was encoded in the present delivery, whose routing key comes a frame before its properties.
    encoded: bool,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub fn new(socket: R) -> Self {
        Self { socket, encoded: false }
    }

    /// A frame is its type, a channel, the payload's size, the payload, and an end byte. Anything else is passed on
    /// as it is, for lapin to report. At the end of the connection this gives no bytes.
    pub async fn next(&mut self) -> std::io::Result<Vec<u8>> {
        let mut frame = Vec::new();
        (&mut self.socket).take(7).read_to_end(&mut frame).await?;
        let Ok(start @ [METHOD_FRAME | HEADER_FRAME | BODY_FRAME | HEARTBEAT_FRAME, ..]) = <[u8; 7]>::try_from(&*frame)
        else {
            return Ok(frame);
        };
        let [kind, _, _, size @ ..] = start;
        let rest = u64::from(u32::from_be_bytes(size)) + 1;
        if (&mut self.socket).take(rest).read_to_end(&mut frame).await? as u64 != rest {
            return Ok(frame);
        }

        let (payload, end) = (&frame[7..frame.len() - 1], &frame[frame.len() - 1..]);
        let mut rewrite = Rewrite { input: payload, output: Vec::new(), encoded: &mut self.encoded };
        let rewritten = match kind {
            METHOD_FRAME if payload.starts_with(&DELIVER) => rewrite.delivery(),
            HEADER_FRAME => rewrite.properties(),
            _ => None,
        };
        Ok(match rewritten {
            Some(()) => [&start[..3], &size_prefix(&rewrite.output), &rewrite.output, end].concat(),
            None => frame,
        })
    }
}

fn size_prefix(bytes: &[u8]) -> [u8; 4] {
    (bytes.len() as u32).to_be_bytes()
}

/// Each method gives `None` if the input is malformed, and lapin then gets it as it came.
struct Rewrite<'a> {
    input: &'a [u8],
    output: Vec<u8>,
    encoded: &'a mut bool,
}

impl<'a> Rewrite<'a> {
    fn delivery(&mut self) -> Option<()> {
        self.copy(DELIVER.len())?;
        self.text()?; // the consumer's tag
        self.copy(9)?; // the delivery's tag, and whether it is a redelivery
        self.text()?; // the exchange
        self.text() // the routing key
    }

    fn properties(&mut self) -> Option<()> {
        self.copy(12)?; // the class, an unused weight, and the body's size
        let flags = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        let flags_at = self.output.len();
        for (index, property) in PROPERTIES.iter().enumerate() {
            match property {
                _ if flags & (0x8000 >> index) == 0 => {}
                Property::Text => self.text()?,
                Property::Table => self.table()?,
                Property::Fixed(size) => self.copy(*size)?,
            }
        }
        self.put_text(if *self.encoded { NOT_UTF8 } else { "" });
        *self.encoded = false;
        self.output.splice(flags_at..flags_at, (flags | CLUSTER_ID_FLAG).to_be_bytes());
        Some(())
    }

    fn table(&mut self) -> Option<()> {
        let mut entries = Rewrite { input: self.take_sized()?, output: Vec::new(), encoded: self.encoded };
        while !entries.input.is_empty() {
            entries.text()?;
            entries.value()?;
        }
        self.output.extend(size_prefix(&entries.output).iter().chain(&entries.output));
        Some(())
    }

    /// No receipt keeps a table or an array, and one can have such names too, or nest deeper than lapin
    /// allows. So each becomes a void.
    fn value(&mut self) -> Option<()> {
        if let [b'F' | b'A', rest @ ..] = self.input {
            self.input = rest;
            self.output.push(b'V');
            return self.take_sized().map(drop);
        }
        let (rest, _) = parse_value(self.input).ok()?;
        self.copy(self.input.len() - rest.len())
    }

    fn text(&mut self) -> Option<()> {
        let size = self.take(1)?[0];
        let bytes = self.take(size.into())?;
        match str::from_utf8(bytes) {
            Ok(text) => self.put_text(text),
            Err(_) => {
                *self.encoded = true;
                let text = Message::text(bytes);
                self.put_text(&if text.len() <= u8::MAX.into() { text } else { name::hashed(bytes) });
            }
        }
        Some(())
    }

    fn put_text(&mut self, text: &str) {
        self.output.push(text.len() as u8);
        self.output.extend(text.as_bytes());
    }

    fn copy(&mut self, size: usize) -> Option<()> {
        let bytes = self.take(size)?;
        self.output.extend(bytes);
        Some(())
    }

    fn take_sized(&mut self) -> Option<&'a [u8]> {
        let size = u32::from_be_bytes(self.take(4)?.try_into().ok()?);
        self.take(size as usize)
    }

    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.input.split_off(..size)
    }
}
