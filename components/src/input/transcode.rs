//! Makes a file's text UTF-8 with LF or CRLF, as it arrives. Text that is so already is not touched.

use memchr::{memchr_iter, memchr2};
use orientstream_spec::choice_setting;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    Windows1252,
}

choice_setting!(Encoding { "utf_8" => Encoding::Utf8, "windows_1252" => Encoding::Windows1252 });

/// Bytes 0x80 to 0x9F. The others are their own code points.
const WINDOWS_1252: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}', '\u{90}',
    '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

const NOT_TEXT: [(&[u8], &str); 9] = [
    (b"\xFF\xFE\0\0", "it is UTF-32; save it as UTF-8"),
    (b"\0\0\xFE\xFF", "it is UTF-32; save it as UTF-8"),
    (b"PK\x03\x04", "it is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xD0\xCF\x11\xE0", "it is an Office document; save the sheet as CSV"),
    (b"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it, or use gzip"),
    (b"\xFD7zXZ", "it is compressed with xz; unpack it, or use gzip"),
    (b"BZh91AY", "it is compressed with bzip2; unpack it, or use gzip"),
    (b"PAR1\x15", "it is a Parquet file; export it as CSV or JSON"),
    (b"\x1F\x8B", "it is compressed twice, or is followed while compressed; unpack it"),
];

/// How much of a file decides whether a lone CR ends its lines.
const SAMPLE_BYTES: usize = 64 << 10;

pub struct Transcoder {
    /// For a file whose first bytes name no other.
    stated: Encoding,
    encoding: Option<Encoding>,
    /// Bytes that make no whole character yet.
    held: Vec<u8>,
    /// The length of the byte-order mark.
    mark_bytes: usize,
    pub cr_ends_lines: Option<bool>,
    after_cr: bool,
}

impl Transcoder {
    pub fn new(stated: Encoding) -> Self {
        Self { stated, encoding: None, held: Vec::new(), mark_bytes: 0, cr_ends_lines: None, after_cr: false }
    }

    /// The byte of the file at which this offset of its text lies, if the two run alike.
    pub fn byte_at(&self, offset: u64) -> Option<u64> {
        let is_plain = self.encoding == Some(Encoding::Utf8) && self.cr_ends_lines != Some(true);
        is_plain.then_some(offset + self.mark_bytes as u64)
    }

    /// Converts what `text` has beyond its first `known` bytes. Returns how many of those are unchanged.
    pub fn convert(&mut self, text: &mut Vec<u8>, known: usize, ended: bool) -> Result<usize, String> {
        if self.encoding != Some(Encoding::Utf8) {
            self.held.extend(text.drain(known..));
            if self.encoding.is_none() {
                self.encoding = self.recognise(ended)?;
            }
            self.decode(text, ended);
        }
        let mut known = known;
        if self.cr_ends_lines.is_none() {
            (self.cr_ends_lines, known) = (cr_ends_lines(text, ended), 0);
        }
        if self.cr_ends_lines == Some(true) {
            for byte in text.split_off(known) {
                if byte != b'\n' || !self.after_cr {
                    text.push(if byte == b'\r' { b'\n' } else { byte });
                }
                self.after_cr = byte == b'\r';
            }
        }
        Ok(known)
    }

    /// Also drops the byte-order mark.
    fn recognise(&mut self, ended: bool) -> Result<Option<Encoding>, String> {
        if let Some((_, why)) = NOT_TEXT.iter().find(|(start, _)| self.held.starts_with(start)) {
            return Err((*why).to_owned());
        }
        let (encoding, mark) = match self.held[..] {
            [] | [_] | [0xEF, 0xBB] if !ended => return Ok(None),
            [0xEF, 0xBB, 0xBF, ..] => (Encoding::Utf8, 3),
            [0xFF, 0xFE, ..] => (Encoding::Utf16Le, 2),
            [0xFE, 0xFF, ..] => (Encoding::Utf16Be, 2),
            [1..=0x7F, 0] | [1..=0x7F, 0, _] | [1..=0x7F, 0, _, 0, ..] => (Encoding::Utf16Le, 0),
            [0, 1..=0x7F, 0, ..] => (Encoding::Utf16Be, 0),
            _ => (self.stated, 0),
        };
        self.mark_bytes = self.held.drain(..mark).len();
        Ok(Some(encoding))
    }

    fn decode(&mut self, text: &mut Vec<u8>, ended: bool) {
        match self.encoding {
            None => {}
            Some(Encoding::Utf8) => text.append(&mut std::mem::take(&mut self.held)),
            Some(Encoding::Utf16Le) => self.decode_utf16(text, u16::from_le_bytes, ended),
            Some(Encoding::Utf16Be) => self.decode_utf16(text, u16::from_be_bytes, ended),
            Some(Encoding::Windows1252) => self.held.drain(..).for_each(|byte| match byte {
                0x80..=0x9F => push(text, WINDOWS_1252[usize::from(byte - 0x80)]),
                _ => push(text, char::from(byte)),
            }),
        }
    }

    /// What is no character becomes a byte that is not UTF-8, so that its record is a dead letter.
    fn decode_utf16(&mut self, text: &mut Vec<u8>, unit: fn([u8; 2]) -> u16, ended: bool) {
        let mut pairs = self.held.as_chunks::<2>().0;
        if let [whole @ .., last] = pairs
            && !ended
            && (0xD800..0xDC00).contains(&unit(*last))
        {
            pairs = whole;
        }
        for character in char::decode_utf16(pairs.iter().map(|pair| unit(*pair))) {
            match character {
                Ok(character) => push(text, character),
                Err(_) => text.push(0xFF),
            }
        }
        self.held.drain(..2 * pairs.len());
        if ended && !self.held.is_empty() {
            text.push(0xFF);
        }
    }
}

fn push(text: &mut Vec<u8>, character: char) {
    text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

/// True if the first line ends in a lone CR, and most others do. `None` until that line has ended.
fn cr_ends_lines(text: &[u8], ended: bool) -> Option<bool> {
    let rest = &text[memchr2(b'\r', b'\n', text)?..];
    match rest.iter().find(|byte| **byte != b'\r') {
        None => ended.then_some(true),
        Some(b'\n') => Some(false),
        Some(_) => {
            let count = |byte| memchr_iter(byte, &rest[..rest.len().min(SAMPLE_BYTES)]).count();
            Some(count(b'\r') > 2 * count(b'\n'))
        }
    }
}
