//! The changes to one key group of one operator, and how those of several checkpoints merge.
//!
//! An entry is its key's length, its key, its value's length plus one, and its value. A removal has 0 in
//! place of the last two. Lengths are LEB128.

#[derive(Clone, Debug, PartialEq)]
pub struct Section<Entries> {
    /// Stands for the operator. One whose state is dropped gets a new slot.
    pub slot: u32,
    pub group: u32,
    /// It hides all that came before, and has each key once.
    pub replaces: bool,
    pub entries: Entries,
}

#[inline]
pub fn write_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn write_entry(out: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    write_number(out, key.len());
    out.extend_from_slice(key);
    write_number(out, value.map_or(0, |value| value.len() + 1));
    out.extend_from_slice(value.unwrap_or_default());
}
