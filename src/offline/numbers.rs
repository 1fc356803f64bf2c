//! A cell as a number, and which decimal mark a column's cells show.

use clap::ValueEnum;
use orientstream_components::{DecimalMark, read_number};
use orientstream_predictor::LARGEST_VALUE;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mark {
    Point,
    Comma,
}

const MISSING: [&str; 14] =
    ["", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "\\n"];

/// Trimmed, and without the quotes that a space before them hid, or that make a spreadsheet keep text.
pub fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    quoted.unwrap_or(cell).trim()
}

/// Whether the cell is empty, says that there is no value, or is a spreadsheet's error such as `#DIV/0!`.
pub fn is_missing(cell: &str) -> bool {
    let cell = bare(cell);
    MISSING.iter().any(|missing| cell.eq_ignore_ascii_case(missing))
        || cell
            .strip_prefix('#')
            .is_some_and(|error| error.ends_with(['!', '?', '#']) || ["N/A", "NV"].contains(&error))
}

pub fn read(cell: &str, mark: Mark) -> Option<f64> {
    let text = bare(cell).trim_start_matches('\'').trim_matches(['$', '€', '£', '¥']).trim();
    let (text, divisor) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent.trim(), 100.0));
    let mark = if mark == Mark::Point { DecimalMark::Point } else { DecimalMark::Comma };
    let value = read_number(text, mark, |plain| plain.parse::<f64>().map_err(|_| String::new())).ok()?;
    (value.abs() <= LARGEST_VALUE).then_some(value / divisor)
}

/// A number with one reading has that, whatever the column's mark.
pub fn read_either(cell: &str, mark: Mark) -> Option<f64> {
    read(cell, mark).or_else(|| read(cell, if mark == Mark::Point { Mark::Comma } else { Mark::Point }))
}

/// How many cells are numbers only with a decimal point, and only with a decimal comma.
#[derive(Clone, Default)]
pub struct Evidence {
    pub points: usize,
    pub commas: usize,
    /// The line and text of a cell that is another number with each mark. One with a comma is preferred.
    pub ambiguous: Option<(u64, String)>,
}

impl Evidence {
    /// Returns whether the cell is a number.
    pub fn add(&mut self, line: u64, cell: &str) -> bool {
        if !cell.contains(['.', ',']) {
            return read(cell, Mark::Point).is_some();
        }
        match (read(cell, Mark::Point), read(cell, Mark::Comma)) {
            (None, None) => return false,
            (Some(_), None) => self.points += 1,
            (None, Some(_)) => self.commas += 1,
            (one, other) => {
                let is_first =
                    self.ambiguous.as_ref().is_none_or(|(_, it)| cell.contains(',') && !it.contains(','));
                if one != other && is_first {
                    self.ambiguous = Some((line, bare(cell).to_owned()));
                }
            }
        }
        true
    }

    pub fn mark(&self) -> Option<Mark> {
        (self.points != self.commas).then_some(if self.points > self.commas {
            Mark::Point
        } else {
            Mark::Comma
        })
    }
}

/// To `digits` significant digits, with no exponent unless it is very large or small.
pub fn rounded(value: f64, digits: usize) -> String {
    let exponential = format!("{value:.*e}", digits - 1);
    match value == 0.0 || (1e-6..1e15).contains(&value.abs()) {
        true => (exponential.parse().unwrap_or(value) + 0.0).to_string(),
        false => exponential,
    }
}
