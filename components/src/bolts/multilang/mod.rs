//! Storm's multi-lang protocol, as `shell` bolts and spouts both speak it.

mod config;
mod handshake;
mod message;
mod streams;

use std::time::Instant;

pub use config::Config;
pub use handshake::{Handshake, Source};
pub use message::{Message, Tuple};
use orientstream_runtime::Context;
pub use streams::{Lineage, Streams, TupleDecoder};

use super::program::{Child, Trouble};
use crate::formats::MAX_RECORD_BYTES;

/// Follows the JSON of every message.
pub const END: &[u8] = b"\nend\n";

pub fn send(child: &mut Child, json: &[u8]) {
    child.pipes.outgoing().extend_from_slice(json);
    child.pipes.outgoing().extend_from_slice(END);
}

/// The child's next message, or `None` if there is none by `until`. What it logs is shown on the way.
pub fn receive(child: &mut Child, context: &Context, until: Instant) -> Result<Option<Message>, Trouble> {
    let mut is_overdue = false;
    loop {
        let Some(json) = child.pipes.take_until(END) else {
            check_unfinished(child.pipes.unread())?;
            if is_overdue {
                return Ok(None);
            }
            is_overdue = Instant::now() >= until;
            child.transfer(until)?;
            continue;
        };
        let message = Message::parse(json).map_err(|why| rubbish(json, &why))?;
        match &message {
            Message::Log(Some(text)) => context.warn(text),
            Message::Error(text) => {
                context.warn(&format!("error: {text}"));
                child.complaint = text.lines().next_back().map(str::to_owned);
            }
            _ => {}
        }
        return Ok(Some(message));
    }
}

/// Refuses the start of a message as soon as it cannot become one.
fn check_unfinished(start: &[u8]) -> Result<(), Trouble> {
    match start.trim_ascii_start().first() {
        Some(first) if *first != b'{' => Err(rubbish(start, message::NOT_AN_OBJECT)),
        _ if start.len() > MAX_RECORD_BYTES => Err(rubbish(start, "it is larger than 16MiB")),
        _ => Ok(()),
    }
}

fn rubbish(bytes: &[u8], why: &str) -> Trouble {
    const MOST_SHOWN: usize = 80;
    let line = bytes.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    let shown = String::from_utf8_lossy(&line[..line.len().min(MOST_SHOWN)]).replace(char::is_control, " ");
    let more = if line.len() > MOST_SHOWN { "…" } else { "" };
    Trouble::Rubbish(format!("`{shown}{more}`, which is no multi-lang message: {why}"))
}
