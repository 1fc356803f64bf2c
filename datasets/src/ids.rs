//! The smallest JSON record, for topologies whose cost lies elsewhere.

use crate::Generator;
use crate::digits::push_number;

pub const FIELDS: &[(&str, &str)] = &[("id", "int64")];

pub struct Ids {
    next: u64,
    keys: u64,
}

impl Ids {
    pub fn new(keys: Option<u64>) -> Self {
        Self { next: 0, keys: keys.unwrap_or(u64::MAX) }
    }
}

impl Generator for Ids {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        out.extend_from_slice(br#"{"id":"#);
        push_number(out, self.next);
        out.push(b'}');
        self.next = (self.next + 1) % self.keys;
        true
    }
}
