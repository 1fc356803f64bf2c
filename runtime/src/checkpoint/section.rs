//! The changes to one key group of one operator, and how those of several checkpoints merge.
//!
//! An entry is its key's length, its key, its value's length plus one, and its value. A removal has 0 in
//! place of the last two. Lengths are LEB128.

use bytes::Bytes;
use foldhash::HashSet;

/// A slot and a group.
pub type Place = (u32, u32);

/// Bytes that are not what their format says.
#[derive(Debug)]
pub struct Malformed;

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

pub fn read_number(rest: &mut &[u8]) -> Result<usize, Malformed> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *rest.split_off_first().ok_or(Malformed)?;
        number |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(Malformed)
}

/// A key, with its value unless it was removed.
type Change<'a> = (&'a [u8], Option<&'a [u8]>);

fn read_entry<'a>(rest: &mut &'a [u8]) -> Result<Change<'a>, Malformed> {
    let length = read_number(rest)?;
    let key = rest.split_off(..length).ok_or(Malformed)?;
    let value = read_number(rest)?.checked_sub(1).map(|length| rest.split_off(..length).ok_or(Malformed));
    Ok((key, value.transpose()?))
}

impl<Entries> Section<Entries> {
    pub fn place(&self) -> Place {
        (self.slot, self.group)
    }
}

/// Of one place's sections, oldest first, those that no later one hides.
fn visible(sections: &[Section<Bytes>]) -> &[Section<Bytes>] {
    &sections[sections.iter().rposition(|section| section.replaces).unwrap_or(0)..]
}

/// Visits the last change to each key in one place's sections, which come oldest first.
pub fn visit_latest<'a>(
    sections: &'a [Section<Bytes>],
    mut visit: impl FnMut(Change<'a>),
) -> Result<(), Malformed> {
    let (mut seen, mut changes) = (HashSet::default(), Vec::new());
    for section in visible(sections).iter().rev() {
        let mut rest = &section.entries[..];
        while !rest.is_empty() {
            match read_entry(&mut rest)? {
                // The bulk of a group is here, and need not enter the set.
                change if section.replaces && (seen.is_empty() || !seen.contains(change.0)) => visit(change),
                _ if section.replaces => {}
                change => changes.push(change),
            }
        }
        changes.drain(..).rev().filter(|(key, _)| seen.insert(*key)).for_each(&mut visit);
    }
    Ok(())
}

/// One section with the effect of `sections`, or none if that is no effect. `from_start` says that nothing
/// came before them, so that removals can be forgotten.
pub fn merge(sections: &[Section<Bytes>], from_start: bool) -> Result<Option<Section<Bytes>>, Malformed> {
    let merged = match visible(sections) {
        [] => return Ok(None),
        [only] if only.replaces || !from_start => only.clone(),
        sections @ [first, ..] => {
            let (replaces, mut entries) =
                (first.replaces || from_start, Vec::with_capacity(first.entries.len()));
            visit_latest(sections, |(key, value)| {
                if value.is_some() || !replaces {
                    write_entry(&mut entries, key, value);
                }
            })?;
            Section { replaces, entries: entries.into(), ..*first }
        }
    };
    Ok(Some(merged).filter(|merged| !merged.entries.is_empty() || merged.replaces && !from_start))
}
