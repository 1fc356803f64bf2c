//! A stream's records nearly always have the same keys in the same order. So what lies between one record's values
//! is learned, and in the next it is only compared. A record that differs is parsed in full.

use arrow::datatypes::DataType;
use jiter::Jiter;

use super::column::{Column, Values};
use super::json_reader::read_value;
use super::json_scan::{PlainNumber, plain_text_end, string_end};
use super::notation::{DecimalMark, Notation};

pub struct Pattern {
    /// What comes before each value, and the column that takes it.
    members: Vec<(Literal, Option<usize>)>,
    end: Literal,
    /// The wanted columns that no member fills.
    absent: Vec<usize>,
}

struct Literal {
    bytes: Box<[u8]>,
    /// Its first 32 bytes, and which of those there are.
    words: [u64; 4],
    masks: [u64; 4],
}

#[inline(always)]
fn words(bytes: &[u8; 32]) -> [u64; 4] {
    std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]))
}

impl Literal {
    fn new(bytes: &[u8]) -> Self {
        let padded =
            |byte: fn(u8) -> u8| words(&std::array::from_fn(|at| bytes.get(at).map_or(0, |it| byte(*it))));
        Self { bytes: bytes.into(), words: padded(|byte| byte), masks: padded(|_| u8::MAX) }
    }

    /// The place after it, if `record` has it at `at`.
    #[inline(always)]
    fn skip(&self, record: &[u8], at: usize) -> Option<usize> {
        let is_there = match record[at..].first_chunk().filter(|_| self.bytes.len() <= 32).map(words) {
            Some(found) => (0..4).fold(0, |all, it| all | (found[it] ^ self.words[it]) & self.masks[it]) == 0,
            None => record[at..].starts_with(&self.bytes),
        };
        is_there.then_some(at + self.bytes.len())
    }
}

impl Pattern {
    /// Of a good record, unless two of its keys name one field. `field_of` says which field a key names.
    pub fn of(record: &[u8], wanted: &[bool], field_of: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        let (mut json, mut members, mut unfilled) = (Jiter::new(record), Vec::new(), wanted.to_vec());
        let (mut next, mut at) = (json.next_object().ok()?.map(&field_of), 0);
        while let Some(field) = next {
            let (peek, column) = (json.peek().ok()?, field.filter(|field| wanted[*field]));
            if column.is_some_and(|column| !std::mem::take(&mut unfilled[column])) {
                return None;
            }
            members.push((Literal::new(&record[at..json.current_index()]), column));
            json.known_skip(peek).ok()?;
            at = json.current_index();
            next = json.next_key().ok()?.map(&field_of);
        }
        let absent = (0..wanted.len()).filter(|column| unfilled[*column]).collect();
        Some(Self { members, end: Literal::new(&record[at..]), absent })
    }

    /// Adds the row that the parser would. `None` may leave a part of one.
    #[inline]
    pub fn read(&self, record: &[u8], columns: &mut [Column], notation: &Notation) -> Option<()> {
        let mut at = 0;
        for (before, column) in &self.members {
            at = before.skip(record, at)?;
            at = match column {
                Some(column) => take(record, at, &mut columns[*column], notation)?,
                None => pass(record, at)?,
            };
        }
        self.absent.iter().for_each(|column| columns[*column].push_null());
        (record[at..].iter().eq(&self.end.bytes)).then_some(())
    }
}

#[inline(always)]
fn pass(record: &[u8], at: usize) -> Option<usize> {
    let plain = match record.get(at)? {
        b'"' => string_end(record, at + 1),
        _ => PlainNumber::at(record, at).map(|number| number.end),
    };
    plain.or_else(|| parse(record, at, None))
}

#[inline(always)]
fn take(record: &[u8], at: usize, column: &mut Column, notation: &Notation) -> Option<usize> {
    if *record.get(at)? == b'"' {
        let end = plain_text_end(record, at + 1);
        if record.get(end) == Some(&b'"') {
            // SAFETY: plain text is ASCII.
            let text = unsafe { str::from_utf8_unchecked(&record[at + 1..end]) };
            return column.push_text(text, notation).ok().map(|()| end + 1);
        }
    } else if let Some(number) = PlainNumber::at(record, at) {
        match (&mut column.values, &column.kind) {
            (Values::Int64(values), DataType::Int64) if let Some(it) = number.scaled(record, 18, 0) => {
                values.push(it)
            }
            (Values::Int32(values), DataType::Int32) if let Some(it) = number.scaled(record, 9, 0) => {
                values.push(it as i32)
            }
            (Values::Decimal(values), &DataType::Decimal128(precision, scale @ 0..))
                if let Some(it) = number.scaled(record, precision.into(), scale as usize) =>
            {
                values.push(it.into())
            }
            _ => {
                let text = str::from_utf8(&record[at..number.end]).ok()?;
                return column.push_marked(text, DecimalMark::Point, notation).ok().map(|()| number.end);
            }
        }
        column.valid.append_non_null();
        return Some(number.end);
    }
    parse(record, at, Some((column, notation)))
}

#[inline(never)]
fn parse(record: &[u8], at: usize, into: Option<(&mut Column, &Notation)>) -> Option<usize> {
    let mut json = Jiter::new(&record[at..]);
    let peek = json.peek().ok()?;
    match into {
        Some((column, notation)) => read_value(&mut json, peek, column, notation).ok()?,
        None => json.known_skip(peek).ok()?,
    }
    Some(at + json.current_index())
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{Field, Fields, TimeUnit};

    use super::super::JsonReader;
    use super::*;

    const VALUES: &str = r#"0|-0|7|-12|01|-|1.|.5|1.5|-0.04|1.005|1e3|1E|12345678|123456789|2147483648|999.99|1000|
        999999999999999999|9223372036854775807|9223372036854775808|0.1234567890123456789012|12x| 3|null|nul|true|
        ""|" "|"7"|"plain"|"a text that is longer than two chunks of sixteen"|"a\"b\\"|"\n"|"\u00e9"|"\ud800"|"\q"|"é"|
        "open|"a	tab"|[1,2]|{"a":[]}|[|"2024-02-29"|"2023-02-29"|"2024-01-31T12:00:00.5Z"|1,"more":2|"#;

    /// Each record alone, which is too few to learn from, is the answer.
    #[test]
    fn a_pattern_changes_no_value_and_no_complaint() {
        let kinds =
            [DataType::Int64, DataType::Int32, DataType::Float64, DataType::Utf8View, DataType::Date32];
        let more = [DataType::Decimal128(5, 2), DataType::Decimal128(38, 20), DataType::Boolean];
        let time = DataType::Timestamp(TimeUnit::Microsecond, None);
        let layouts = [r#"{"v":@}"#, r#"{"a":"x","V":@,"a key that is too long to be compared at once":1}"#];
        let layouts = layouts
            .into_iter()
            .chain([r#" { "v" : @ , "unused": "enough to load past it all" } "#, r#"{"v":1,"v":@}"#]);
        for (layout, wanted) in layouts.flat_map(|it| [(it, true), (it, false)]) {
            for kind in kinds.iter().chain(&more).chain([&time]) {
                let fields =
                    Fields::from(["v", "absent"].map(|it| Field::new(it, kind.clone(), true)).to_vec());
                for value in VALUES.split('|').map(|it| it.trim_start_matches("\n        ")) {
                    let read = |lessons: usize| {
                        let mut reader = JsonReader::new(&fields, &[wanted, true], 0);
                        (0..lessons).for_each(|_| _ = reader.push(layout.replace('@', "null").as_bytes()));
                        let learned = reader.pattern.is_some();
                        let outcome = reader.push(layout.replace('@', value).as_bytes());
                        let rows = usize::from(outcome.is_ok());
                        let last =
                            Vec::from_iter(reader.finish().iter().map(|it| it.slice(it.len() - rows, rows)));
                        (learned, outcome, last)
                    };
                    let ((learned, outcome, row), alone) = (read(8), read(0));
                    assert!(!alone.0 && (learned || layout.matches("\"v\"").count() == 2));
                    assert_eq!((outcome, row), (alone.1, alone.2), "{value} as {kind} in {layout}");
                }
            }
        }
    }
}
