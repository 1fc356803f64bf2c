//! Fields and their types, guessed from a sample. Where values disagree or could be read in two ways, the type is
//! `string`, which loses nothing.

use arrow::datatypes::DataType;
use serde_json::{Map, Value, json};

use super::notation::DateOrder;
use super::numbers::CURRENCY_SIGNS;
use super::{Column, DecimalMark, Notation};
use crate::input::Sheet;
use crate::types::{TIMESTAMP, show_type};

/// As a manifest's `fields` spells them.
pub type Inferred = Map<String, Value>;

pub fn infer_from_json<'a>(records: impl IntoIterator<Item = &'a Value>) -> Inferred {
    let mut fields: Vec<(&String, Vec<&Value>)> = Vec::new();
    let mut places = hashbrown::HashMap::new();
    for (name, value) in records.into_iter().filter_map(Value::as_object).flatten() {
        let place = *places.entry(name).or_insert(fields.len());
        fields.resize_with(fields.len().max(place + 1), || (name, Vec::new()));
        fields[place].1.extend(Some(value).filter(|value| !value.is_null()));
    }
    fields.into_iter().map(|(name, values)| (name.clone(), type_of(&values))).collect()
}

fn type_of(values: &[&Value]) -> Value {
    let all = |fits: fn(&Value) -> bool| !values.is_empty() && values.iter().all(|value| fits(value));
    match () {
        () if all(Value::is_boolean) => json!("bool"),
        () if all(Value::is_i64) => json!("int64"),
        // A float would round an integer that is too large for int64.
        () if all(|it| {
            it.as_f64().is_some_and(|number| it.is_i64() || number.fract() != 0.0 || number.abs() < 9e15)
        }) =>
        {
            json!("float64")
        }
        () if all(Value::is_array) => {
            let items = values.iter().filter_map(|value| value.as_array()).flatten();
            json!([type_of(&Vec::from_iter(items.filter(|item| !item.is_null())))])
        }
        () if all(Value::is_object) => Some(infer_from_json(values.iter().copied()))
            .filter(|it| !it.is_empty())
            .map_or(json!("string"), Value::Object),
        () if all(Value::is_string) => {
            let texts = Vec::from_iter(values.iter().filter_map(|value| value.as_str()));
            first_that_reads(&[DataType::Date32, TIMESTAMP], &texts, &Notation::default())
        }
        () => json!("string"),
    }
}

/// The fields, and the keys that they need. `None` unless it looks like a table with a header.
pub fn infer_from_table(sheet: &Sheet) -> Option<(Inferred, Vec<String>)> {
    let (rows, faulty): (Vec<_>, Vec<_>) = sheet.rows().partition(|row| row.fault.is_none());
    let names = sheet.header.iter().map(|name| name.trim()).enumerate().filter(|(_, name)| !name.is_empty());
    let is_name = |(_, name): (usize, &str)| {
        name.contains(char::is_alphabetic) && name.split(' ').count() <= 6 && name.len() <= 256
    };
    if names.clone().count() < 2 || !names.clone().all(is_name) || faulty.len() > 1 + rows.len() / 10 {
        return None;
    }
    let decimal_mark = if sheet.delimiter() == b';' { DecimalMark::Doubtful } else { DecimalMark::Unstated };
    let kinds = [DataType::Boolean, DataType::Int64, DataType::Float64, DataType::Date32, TIMESTAMP];
    let column = |at: usize| {
        Vec::from_iter(rows.iter().map(|row| row.cells[at].trim()).filter(|cell| !cell.is_empty()))
    };
    let infer = |notation: &Notation| -> Inferred {
        names
            .clone()
            .map(|(at, name)| (name.to_owned(), first_that_reads(&kinds, &column(at), notation)))
            .collect()
    };
    let typed = |notation: &Notation| infer(notation).values().filter(|kind| *kind != "string").count();
    let (mut notation, mut keys) = (Notation { decimal_mark, ..Notation::default() }, Vec::new());
    for choices in [date_orders, currencies] {
        // A key is set only where one of its values alone makes sense of more columns.
        let mut better = choices(&notation);
        better.retain(|(_, changed)| typed(changed) > typed(&notation));
        if let Ok([(key, changed)]) = <[_; 1]>::try_from(better) {
            keys.push(key);
            notation = changed;
        }
    }
    Some((infer(&notation), keys))
}

fn date_orders(notation: &Notation) -> Vec<(String, Notation)> {
    let with = |(name, order)| {
        (format!("date_order: {name}"), Notation { date_order: Some(order), ..notation.clone() })
    };
    [("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst)].map(with).into()
}

fn currencies(notation: &Notation) -> Vec<(String, Notation)> {
    let with = |sign: char| {
        (format!("currency: '{sign}'"), Notation { currency: Some(sign.into()), ..notation.clone() })
    };
    CURRENCY_SIGNS.map(with).into()
}

fn first_that_reads(kinds: &[DataType], texts: &[&str], notation: &Notation) -> Value {
    let reads = |kind: &DataType, text: &str| {
        let (is_number, digits) =
            (text.parse::<f64>().is_ok(), text.bytes().filter(u8::is_ascii_digit).count());
        // A code such as `007` or `+4930…` is no number, and a number is no flag or time.
        let is_code = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        let is_likely = match kind {
            DataType::Int64 => !is_code && !text.contains('.'),
            DataType::Float64 => !is_code && digits > 0 && (digits <= 15 || text.contains(['.', ','])),
            DataType::Boolean => ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)),
            DataType::Date32 if text.contains(':') => false,
            _ => !is_number && digits > 0,
        };
        is_likely && Column::new(kind, 1).push_text(text, notation).is_ok()
    };
    let found = kinds.iter().find(|kind| !texts.is_empty() && texts.iter().all(|text| reads(kind, text)));
    show_type(found.unwrap_or(&DataType::Utf8View)).into()
}
