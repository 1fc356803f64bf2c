//! JSON objects straight into columns, one record at a time. Fields that nothing reads are only skipped.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Fields};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, NumberAny, NumberInt, Peek};

use super::avro::unframe;
use super::column::{Column, Values};
use super::json_pattern::Pattern;
use super::notation::{DecimalMark, Notation};
use crate::shape::placeholder;
use crate::types::show_type;

/// Gathers one block's rows.
pub struct JsonReader {
    fields: Fields,
    columns: Vec<Column>,
    wanted: Vec<bool>,
    /// Whether any record has had each field.
    seen: Vec<bool>,
    notation: Notation,
    rows: usize,
    pub(super) pattern: Option<Pattern>,
    /// How many good records were parsed in full.
    parsed: usize,
}

/// Why a record failed. Boxed, so that the path of good records moves only a pointer.
type Refusal = Box<Reason>;

pub(super) enum Reason {
    Syntax(JiterError),
    Value { path: String, message: String },
}

impl From<JiterError> for Refusal {
    fn from(error: JiterError) -> Self {
        Box::new(Reason::Syntax(error))
    }
}

fn bad_value(message: String) -> Refusal {
    Box::new(Reason::Value { path: String::new(), message })
}

impl JsonReader {
    /// A field that is not `wanted` becomes a placeholder, whatever the records hold there.
    pub fn new(fields: &Fields, wanted: &[bool], rows: usize) -> Self {
        let capacity = |wanted: &bool| if *wanted { rows } else { 0 };
        let columns =
            fields.iter().zip(wanted).map(|(it, wanted)| Column::new(it.data_type(), capacity(wanted)));
        let seen = vec![false; fields.len()];
        Self {
            fields: fields.clone(),
            columns: columns.collect(),
            wanted: wanted.to_vec(),
            seen,
            notation: Notation::default(),
            rows: 0,
            pattern: None,
            parsed: 0,
        }
    }

    /// Says how numbers and dates are written in strings.
    pub fn with(self, notation: &Notation) -> Self {
        Self { notation: notation.clone(), ..self }
    }

    /// Adds a row, or says why `record` is bad and adds nothing.
    #[inline]
    pub fn push(&mut self, record: &[u8]) -> Result<(), String> {
        if let Some(pattern) = &self.pattern {
            if pattern.read(record, &mut self.columns, &self.notation).is_some() {
                self.rows += 1;
                return Ok(());
            }
            self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
        }
        self.parse(record)
    }

    fn parse(&mut self, record: &[u8]) -> Result<(), String> {
        let record = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
        let mut json = Jiter::new(record);
        let mut object = Object {
            fields: &self.fields,
            columns: &mut self.columns,
            wanted: &self.wanted,
            seen: &mut self.seen,
            notation: &self.notation,
        };
        match object.read(&mut json, self.rows).and_then(|()| Ok(json.finish()?)) {
            Ok(()) => {
                (self.rows, self.parsed) = (self.rows + 1, self.parsed + 1);
                // Ever more rarely, so that neither a tiny block nor records that all differ pay much for it.
                if self.parsed >= 4 && self.parsed.is_power_of_two() {
                    self.pattern = Pattern::of(record, &self.wanted, |key| object.find(key).map(|it| it.0));
                }
                Ok(())
            }
            Err(reason) => {
                self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
                match unframe(record) {
                    // A registry frames JSON too, which needs no schema to be read.
                    Some((_, object @ [b'{', .., b'}'])) => self.parse(object),
                    _ => Err(explain(*reason, record)),
                }
            }
        }
    }

    /// Adds a row in which every field is null.
    pub fn push_nulls(&mut self) {
        self.columns
            .iter_mut()
            .zip(&self.wanted)
            .filter(|(_, wanted)| **wanted)
            .for_each(|(it, _)| it.push_null());
        self.rows += 1;
    }

    pub fn seen(&self) -> &[bool] {
        &self.seen
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        let columns = self.columns.into_iter().zip(self.wanted);
        columns
            .map(|(column, wanted)| if wanted { column.finish() } else { placeholder(self.rows) })
            .collect()
    }
}

/// Adds the list or object that `text` holds, as a cell of a table may. A failure may leave part of it.
pub fn push_json(column: &mut Column, text: &str, notation: &Notation) -> Result<(), String> {
    let mut json = Jiter::new(text.as_bytes());
    let mut read = || -> Result<(), Refusal> {
        let peek = json.peek()?;
        read_value(&mut json, peek, column, notation)?;
        Ok(json.finish()?)
    };
    read().map_err(|reason| match *reason {
        Reason::Value { path, message } if path.is_empty() => message,
        reason => explain(reason, text.as_bytes()),
    })
}

fn explain(reason: Reason, record: &[u8]) -> String {
    match reason {
        Reason::Value { path, message } => format!("field `{path}`: {message}"),
        Reason::Syntax(_) if let Some((id, _)) = unframe(record) => format!(
            "not JSON: it starts with a schema registry's five-byte frame, for schema {id}; if that is Avro, \
             write `format: avro` and `registry`"
        ),
        Reason::Syntax(JiterError { error_type: JiterErrorType::WrongType { actual, .. }, .. }) => {
            format!("not a JSON object: it is of type {actual}")
        }
        Reason::Syntax(JiterError {
            error_type: JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded),
            ..
        }) => "its JSON is nested more than 200 deep".to_owned(),
        Reason::Syntax(error) => format!("not valid JSON: {} at byte {}", error.error_type, error.index + 1),
    }
}

struct Object<'a> {
    fields: &'a Fields,
    columns: &'a mut [Column],
    /// Empty for a nested object, of which every field is wanted.
    wanted: &'a [bool],
    seen: &'a mut [bool],
    notation: &'a Notation,
}

impl Object<'_> {
    fn wants(&self, field: usize) -> bool {
        self.wanted.get(field).is_none_or(|wanted| *wanted)
    }

    /// The field that `key` names, and whether it is spelt exactly so.
    #[inline]
    fn find(&self, key: &str) -> Option<(usize, bool)> {
        let mut alike = None;
        for (index, field) in self.fields.iter().enumerate() {
            let name = field.name();
            if name.len() != key.len() {
                continue;
            }
            if name == key {
                return Some((index, true));
            }
            if name.eq_ignore_ascii_case(key) || !name.is_ascii() && name.to_lowercase() == key.to_lowercase()
            {
                alike = Some(alike.map_or(Some(index), |_| None));
            }
        }
        alike.flatten().map(|index| (index, false))
    }

    fn read(&mut self, json: &mut Jiter, row: usize) -> Result<(), Refusal> {
        let mut next = json.next_object()?.map(|key| self.find(key));
        while let Some(found) = next {
            if let Some(seen) = found.and_then(|(field, _)| self.seen.get_mut(field)) {
                *seen = true;
            }
            // Of a repeated key the last counts, but another letter case never displaces a value.
            match found
                .filter(|(field, exact)| self.wants(*field) && (*exact || self.columns[*field].len() == row))
            {
                None => json.next_skip()?,
                Some((field, _)) => {
                    let column = &mut self.columns[field];
                    if column.len() > row {
                        column.truncate(row);
                    }
                    let peek = json.peek()?;
                    read_value(json, peek, column, self.notation)
                        .map_err(|reason| within(self.fields[field].name(), reason))?;
                }
            }
            next = json.next_key()?.map(|key| self.find(key));
        }
        for field in 0..self.columns.len() {
            if self.wants(field) && self.columns[field].len() == row {
                self.columns[field].push_null();
            }
        }
        Ok(())
    }
}

#[cold]
fn within(name: &str, mut reason: Refusal) -> Refusal {
    if let Reason::Value { path, .. } = &mut *reason {
        *path = if path.is_empty() { name.to_owned() } else { format!("{name}.{path}") };
    }
    reason
}

pub(super) fn read_value(
    json: &mut Jiter,
    peek: Peek,
    column: &mut Column,
    notation: &Notation,
) -> Result<(), Refusal> {
    let (row, start) = (column.len(), json.current_index());
    match (peek, &mut column.values, &column.kind) {
        (Peek::String, ..) => return column.push_text(json.known_str()?, notation).map_err(bad_value),
        (Peek::Null, ..) => {
            json.known_null()?;
            column.push_null();
            return Ok(());
        }
        (Peek::Array, Values::List { ends, items }, _) => {
            let mut next = json.known_array()?;
            while let Some(peek) = next {
                read_value(json, peek, items, notation)?;
                next = json.array_step()?;
            }
            ends.push(items.len() as i32);
        }
        (Peek::Object, Values::Struct(columns), DataType::Struct(fields)) => {
            Object { fields, columns, wanted: &[], seen: &mut [], notation }.read(json, row)?;
        }
        (Peek::Array | Peek::Object, values, kind) if !matches!(values, Values::Text { .. }) => {
            let found = if peek == Peek::Array { "a list" } else { "an object" };
            return Err(bad_value(format!("expected {} and found {found}", show_type(kind))));
        }
        // Anything else is read from its JSON text, so no number passes through a float.
        (_, values, kind) => {
            json.known_skip(peek)?;
            let text = json.slice_to_current(start);
            match (values, kind, NumberAny::from_bytes(text, false)) {
                (Values::Int64(values), DataType::Int64, Ok(NumberAny::Int(NumberInt::Int(value)))) => {
                    values.push(value)
                }
                _ => {
                    let text =
                        std::str::from_utf8(text).map_err(|_| bad_value("it is not UTF-8".to_owned()))?;
                    return column.push_marked(text, DecimalMark::Point, notation).map_err(bad_value);
                }
            }
        }
    }
    column.valid.append_non_null();
    Ok(())
}
