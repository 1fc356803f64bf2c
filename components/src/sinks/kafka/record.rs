//! What a Kafka sink leaves in a checkpoint: a version, a [`Role`], the name of its transactions, their last
//! marker, and the key, the value and the [`Envelope`] of each pending record. Each of these parts is its length as a
//! little-endian 32-bit number and then its bytes. All ones in place of the length stand for null. Version 1 had no
//! envelopes.

use orientstream_runtime::{CheckpointId, Failure};

use super::marker;
use super::message::{Envelope, Message};

const VERSION: u8 = 2;
const NULL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is not exactly once.
    Direct = 0,
    Deciding = 1,
    /// It commits on its own, after the checkpoint has been decided.
    Following = 2,
}

type Part<'a> = Option<&'a [u8]>;

#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    pub role: Role,
    pub name: &'a str,
    /// Any later marker means that `pending` has been committed. The checkpoint's own id would not do, since
    /// starting from a savepoint gives it another.
    pub after: Option<CheckpointId>,
    pub pending: Vec<Message<'a>>,
    pub pending_bytes: usize,
}

/// A record with nothing pending. [`push_message`] adds to it.
pub fn start(role: Role, name: &str, after: Option<CheckpointId>) -> Vec<u8> {
    let mut bytes = vec![VERSION, role as u8];
    push(&mut bytes, Some(name.as_bytes()));
    push(&mut bytes, after.map(marker::value).as_ref().map(String::as_bytes));
    bytes
}

pub fn push_message(out: &mut Vec<u8>, Message { key, value, envelope }: &Message) {
    let envelope =
        (*envelope != Envelope::default()).then(|| postcard::to_allocvec(envelope).expect("memory takes it"));
    [*key, *value, envelope.as_deref()].into_iter().for_each(|part| push(out, part));
}

fn push(out: &mut Vec<u8>, part: Part) {
    out.extend_from_slice(&part.map_or(NULL, |part| part.len() as u32).to_le_bytes());
    out.extend_from_slice(part.unwrap_or_default());
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<Part<'a>> {
    match u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) {
        NULL => Some(None),
        length => rest.split_off(..length as usize).map(Some),
    }
}

impl<'a> Record<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Failure> {
        let parse = || {
            let ([version @ 1..=VERSION, role], mut rest) = bytes.split_first_chunk()? else { return None };
            let role = *[Role::Direct, Role::Deciding, Role::Following].get(usize::from(*role))?;
            let name = str::from_utf8(take(&mut rest)??).ok()?;
            let after = take(&mut rest)?.map(marker::parse).transpose().ok()?;
            let (pending_bytes, mut pending) = (rest.len(), Vec::new());
            while !rest.is_empty() {
                let mut message = Message::bare(take(&mut rest)?, take(&mut rest)?);
                if let Some(envelope) = if *version > 1 { take(&mut rest)? } else { None } {
                    message.envelope = postcard::from_bytes(envelope).ok()?;
                }
                pending.push(message);
            }
            Some(Self { role, name, after, pending, pending_bytes })
        };
        parse().ok_or_else(|| crate::sinks::unreadable_record(bytes, VERSION))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"\x01\x02\x02\0\0\0id\x22\0\0\0{\"version\":1,\"epoch\":1,\"number\":7}\
                            \xff\xff\xff\xff\0\0\0\0\x01\0\0\0k\xff\xff\xff\xff";

    #[test]
    fn version_1_stays_readable() {
        let (role, after) = (Role::Following, Some(CheckpointId { epoch: 1, number: 7 }));
        let pending = vec![Message::bare(None, Some(b"")), Message::bare(Some(b"k"), None)];
        assert_eq!(Record::read(STORED), Ok(Record { role, name: "id", after, pending, pending_bytes: 17 }));
    }

    #[test]
    fn version_2_stays_readable() {
        let stored = b"\x02\x02\x02\0\0\0id\xff\xff\xff\xff\x01\0\0\0k\xff\xff\xff\xff\x0d\0\0\0\
                       \x01\x01t\x01\x06\x01\x0a\x01\x01h\x01\x01v";
        let envelope = Envelope {
            topic: Some("t"),
            partition: Some(3),
            millis: Some(5),
            headers: vec![("h", Some(b"v"))],
        };
        let message = Message { key: Some(b"k"), value: None, envelope };
        let mut written = start(Role::Following, "id", None);
        push_message(&mut written, &message);
        assert_eq!(written, stored);
        assert_eq!(Record::read(stored).unwrap().pending, [message]);
    }

    #[test]
    fn a_record_that_ends_within_a_part_is_refused() {
        let readable = (0..STORED.len()).filter(|length| Record::read(&STORED[..*length]).is_ok());
        assert_eq!(readable.collect::<Vec<_>>(), [46, 54]);
    }
}
