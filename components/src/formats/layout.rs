//! Which cell of a table's rows holds each field. Each file of a glob has its own layout.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::notation::DecimalMark;
use super::{Decoding, InputFormat, Notation};
use crate::places::Origin;

pub struct Layout {
    pub delimiter: u8,
    pub quotes: bool,
    pub trim: bool,
    pub nulls: Vec<String>,
    pub notation: Notation,
    /// For each field.
    pub cells: Vec<Option<usize>>,
    /// The cells that a row has, not counting empty ones after them.
    pub width: usize,
    /// As written, or empty.
    pub header: Vec<u8>,
    /// The vehicle, if the file is a GeoLife track.
    pub track: Option<String>,
}

impl Layout {
    /// Of a table whose columns are the fields in order.
    pub fn positional(decoding: &Decoding, delimiter: Option<u8>) -> Self {
        let (dialect, width) = (&decoding.dialect, decoding.fields.len());
        let usual = if decoding.format == InputFormat::Tsv { b'\t' } else { b',' };
        let (delimiter, mut notation) = (delimiter.unwrap_or(usual), dialect.notation.clone());
        if delimiter == b';' && notation.decimal_mark == DecimalMark::Unstated {
            notation.decimal_mark = DecimalMark::Doubtful;
        }
        Self {
            delimiter,
            quotes: dialect.quotes,
            trim: dialect.trim.unwrap_or(false),
            nulls: dialect.nulls.clone(),
            notation,
            cells: (0..width).map(Some).collect(),
            width,
            header: Vec::new(),
            track: None,
        }
    }

    /// Whether `row` is blank, or is the header again, as in files that were joined end to end.
    #[inline]
    pub fn is_filler(&self, row: &[u8]) -> bool {
        let row = row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row);
        // 0x1A is how DOS marks the end of a file.
        row.iter().all(|byte| *byte == self.delimiter || b" \t\r\x1a".contains(byte))
            || self.width > 1 && row == self.header
    }

    /// Whether `row` starts as a spreadsheet's row of totals does.
    #[inline]
    pub fn is_labelled_total(&self, row: &[u8]) -> bool {
        let row = row.strip_prefix(b"\"").unwrap_or(row);
        ["total", "totals", "subtotal", "grand total", "sum"].iter().any(|label| {
            row.split_at_checked(label.len()).is_some_and(|(start, rest)| {
                let rest = rest.strip_prefix(b":").unwrap_or(rest);
                start.eq_ignore_ascii_case(label.as_bytes())
                    && rest.strip_prefix(b"\"").unwrap_or(rest).first() == Some(&self.delimiter)
            })
        })
    }
}

/// What a spout's reader has found, for the executors that decode its rows.
#[derive(Clone, Default)]
pub struct Layouts(Arc<RwLock<HashMap<Origin, Arc<Layout>>>>);

impl Layouts {
    pub fn add(&self, origin: Origin, layout: Layout) -> Arc<Layout> {
        let layout = Arc::new(layout);
        self.0.write().insert(origin, layout.clone());
        layout
    }

    pub fn of(&self, origin: Origin) -> Option<Arc<Layout>> {
        self.0.read().get(&origin).cloned()
    }
}
