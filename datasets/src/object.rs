//! Writes a JSON object whose names come, in order, from a data set's list of fields.

use std::fmt::Display;
use std::io::Write;

use crate::Fields;
use crate::digits::{push_decimal, push_number};
use crate::time::push_time;

/// It is closed when dropped.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    fields: Fields,
    written: usize,
}

impl<'a> Object<'a> {
    pub fn new(out: &'a mut Vec<u8>, fields: Fields) -> Self {
        Self { out, fields, written: 0 }
    }

    fn value(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.out.extend_from_slice(if self.written == 0 { b"{\"" } else { b",\"" });
        self.out.extend_from_slice(self.fields[self.written].0.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.written += 1;
        write(self.out);
        self
    }

    pub fn number(&mut self, value: u64) -> &mut Self {
        self.value(|out| push_number(out, value))
    }

    /// `units` of the last of `places` decimal places.
    pub fn decimal(&mut self, units: i64, places: u32) -> &mut Self {
        self.value(|out| push_decimal(out, units, places))
    }

    /// Nothing is escaped, so `write` must need no escapes.
    pub fn quoted(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.value(|out| {
            out.push(b'"');
            write(out);
            out.push(b'"');
        })
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.quoted(|out| out.extend_from_slice(text.as_bytes()))
    }

    pub fn shown(&mut self, value: impl Display) -> &mut Self {
        self.quoted(|out| write!(out, "{value}").expect("a vector takes any bytes"))
    }

    pub fn time(&mut self, millis: u64) -> &mut Self {
        self.quoted(|out| push_time(out, millis))
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        debug_assert_eq!(self.written, self.fields.len());
        self.out.push(b'}');
    }
}
