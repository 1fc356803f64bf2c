//! Going on from any record gives what reading straight through does, however the bytes arrive.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::DataType;

use super::mark::Mark;
use super::reading::{Reading, Trouble};
use super::sources::{Arrival, Source};
use super::{Chunk, Gathered, InputFile, Unread};
use crate::formats::InputFormat::{Csv, Json, Lines};
use crate::formats::{Decoding, InputFormat, MAX_RECORD_BYTES};
use crate::places::Origin;

struct Memory {
    bytes: Vec<u8>,
    at: usize,
    given: usize,
}

impl Source for Memory {
    fn read(&mut self, buffer: &mut Vec<u8>, bytes: usize, _: Duration) -> io::Result<Arrival> {
        let piece = &self.bytes[self.at..self.bytes.len().min(self.at + bytes)];
        buffer.extend_from_slice(piece);
        (self.at, self.given) = (self.at + piece.len(), self.given + piece.len());
        Ok(if piece.is_empty() { Arrival::End } else { Arrival::Bytes(Instant::now()) })
    }

    fn seek(&mut self, byte: u64) -> io::Result<bool> {
        self.at = self.bytes.len().min(byte as usize);
        Ok(true)
    }
}

struct Read {
    /// Each with its line.
    records: Vec<(u64, Vec<u8>)>,
    marks: Vec<Mark>,
    bytes: usize,
}

fn read(format: InputFormat, file: &[u8], from: Option<&Mark>, piece: usize) -> Result<Read, String> {
    let decoding = Arc::new(Decoding::new(format, vec![("id".to_owned(), DataType::Int64)]));
    let mut reading =
        Reading::new(&decoding, Origin::default(), &InputFile::new(None)).marking(from.cloned());
    let mut source = Memory { bytes: file.to_vec(), at: 0, given: 0 };
    let mut unread = Unread::new(Origin::default(), from.map_or(0, |mark| mark.line));
    let (mut records, mut marks) = (Vec::new(), Vec::new());
    loop {
        let (chunk, arrival) =
            reading.read(&mut source, piece, Duration::ZERO, &|_| {}).map_err(|trouble| match trouble {
                Trouble::Unreadable(error) => error.to_string(),
                Trouble::Changed => "changed".to_owned(),
                Trouble::Continued(line) => format!("line {line} continued"),
            })?;
        match chunk {
            Chunk::Lines(bytes, _) => unread.refill(bytes, Vec::new()),
            Chunk::Records(bytes, spans, _) => unread.refill(bytes, spans),
            _ => {}
        }
        while !unread.is_empty() {
            let (chunk, last) = unread.take(&mut Gathered::default(), 1);
            records.push((last.line, chunk[last.bytes.clone()].iter().take(100).copied().collect()));
            marks.push(reading.mark(chunk, last).unwrap());
        }
        if matches!(arrival, Arrival::End) {
            return Ok(Read { records, marks, bytes: source.given });
        }
    }
}

#[track_caller]
fn assert_resumes(format: InputFormat, file: &[u8], count: usize, pieces: &[usize]) {
    for &first in pieces {
        let whole = read(format, file, None, first).unwrap();
        assert_eq!(whole.records.len(), count);
        for (taken, mark) in whole.marks.iter().enumerate() {
            for &second in pieces {
                let rest = read(format, file, Some(mark), second).unwrap();
                assert_eq!(
                    rest.records,
                    whole.records[taken + 1..],
                    "after {taken}, by {first} and {second}"
                );
                if let Some(mark) = rest.marks.first() {
                    assert_eq!(read(format, file, Some(mark), first).unwrap().records, rest.records[1..]);
                }
            }
        }
    }
}

#[test]
fn every_record_of_every_format_can_be_resumed_from() {
    let files = [
        (Lines, "a\n\né😀\nlast", 4),
        (Json, "{\"id\":1}\n\n{oops\n{\"id\":2}\n", 4),
        (Json, "[{\"id\":1},{\"id\":[2]},\n [3], {\n \"id\": \"]\"\n}]\n[{\"id\":5}]", 5),
        (Json, "{\n  \"id\": 1\n}\n{\n  \"id\": 2\n}", 2),
        (Csv, "Title\n\nx;id\n\"a\nb\n\";1\n;\nx;id\nc;2\n\"d\"e;3\n\"open;4\nf;5", 5),
    ];
    for (format, text, count) in files {
        for text in
            [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n")), text.replace('\n', "\r")]
        {
            let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_resumes(format, text.as_bytes(), count, &[1, 7, 1000]);
            assert_resumes(format, &utf16, count, &[5, 1000]);
        }
    }
}

#[test]
fn a_record_past_the_limit_is_not_read_twice() {
    let file = format!("id\n{}\n2\n3\n", "1".repeat(MAX_RECORD_BYTES + (8 << 20)));
    assert_resumes(Csv, file.as_bytes(), 3, &[3 << 20]);
}

#[test]
fn a_plain_file_is_not_read_up_to_its_mark() {
    let file =
        format!("\u{feff}id,x\n{}", (0..5000).map(|id| format!("{id},{:200}\n", id)).collect::<String>());
    let whole = read(Csv, file.as_bytes(), None, 10_000).unwrap();
    let rest = read(Csv, file.as_bytes(), Some(&whole.marks[4990]), 10_000).unwrap();
    assert_eq!(rest.records, whole.records[4991..]);
    assert!(rest.bytes < file.len() / 10, "{}", rest.bytes);

    for edited in
        [file.replacen("7,", "8,", 1), file.replacen("4990,", "4909,", 1), file.replacen("2500,", "", 1)]
    {
        assert_eq!(read(Csv, edited.as_bytes(), Some(&whole.marks[4990]), 10_000).err().unwrap(), "changed");
    }
}

#[test]
fn a_file_may_grow_but_its_last_record_may_not() {
    let grown = |format, before: &str, after: &str| {
        let mark = read(format, before.as_bytes(), None, 100).unwrap().marks.pop();
        Ok::<_, String>(read(format, after.as_bytes(), mark.as_ref(), 100)?.records)
    };
    assert_eq!(grown(Lines, "a\nb", "a\nb\r\nc"), Ok(vec![(3, b"c".to_vec())]));
    assert_eq!(grown(Json, "[{}]", "[{},\n{ }]"), Ok(vec![(2, b"{ }".to_vec())]));
    assert_eq!(grown(Lines, "a\nb", "a\nbc\n"), Err("line 2 continued".to_owned()));
    assert_eq!(grown(Csv, "id\n\"1\n", "id\n\"1\n\"\n"), Err("line 2 continued".to_owned()));
    assert_eq!(grown(Lines, "a\nb\n", "a\n"), Err("changed".to_owned()));
}
