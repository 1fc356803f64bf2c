//! Cuts text at line ends.

use memchr::{memchr, memrchr};

use crate::formats::MAX_RECORD_BYTES;

#[derive(Default)]
pub struct LineCutter {
    /// The line being read is past the limit. Its start has been passed on, to be refused.
    skipping: bool,
}

impl LineCutter {
    /// Drops what `text` has of a line that is past the limit, and says how much that was. Call it before `cut`.
    pub fn skip_excess(&mut self, text: &mut Vec<u8>) -> usize {
        if !self.skipping {
            return 0;
        }
        let end = memchr(b'\n', text);
        self.skipping = end.is_none();
        text.drain(..end.map_or(text.len(), |end| end + 1)).len()
    }

    /// Takes the whole lines out of `text`, of which the first `known` bytes have no line end.
    pub fn cut(&mut self, text: &mut Vec<u8>, known: usize, ended: bool) -> Vec<u8> {
        let rest = match memrchr(b'\n', &text[known..]) {
            _ if ended => Vec::new(),
            Some(end) => text.split_off(known + end + 1),
            None if text.len() > MAX_RECORD_BYTES + 1 => {
                self.skipping = true;
                text.push(b'\n');
                Vec::new()
            }
            None => return Vec::new(),
        };
        std::mem::replace(text, rest)
    }
}
