//! The fields that give a record its topic, partition, timestamp and headers.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int32Type, Int64Type, TimestampMicrosecondType};
use orientstream_spec::manifest::{Key, Named, Node, Placed, Problems, Setting, Settings, Value};
use orientstream_spec::settings;

use super::message::Envelope;
use crate::formats::TextWriter;
use crate::plan::Site;
use crate::shape::Shape;
use crate::types::{TIMESTAMP, show_type};

#[derive(Clone, Debug)]
enum HeadersSetting {
    Named(Named<Placed<String>>),
    List(Placed<String>),
}

impl Setting for HeadersSetting {
    fn expects() -> String {
        "a map from headers to fields, or a field that is a list of `{key, value}`".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        match node.value {
            Value::Map(_) => Named::read(node, key, problems).map(Self::Named),
            _ => Placed::read(node, key, problems).map(Self::List),
        }
    }
}

settings! {
    /// The fields that say how a record is sent.
    struct AddressKeys {
        /// The field that says which of the sink's topics each record goes to.
        topic_field: Option<Placed<String>>,
        /// The field that holds each record's partition. Where it is null, the key decides.
        partition: Option<Placed<String>>,
        /// The field that holds each record's timestamp. Where it is null, the time of writing does.
        timestamp: Option<Placed<String>>,
        /// Each record's headers. One whose field is null is left out.
        headers: Option<HeadersSetting>,
    }
}

/// Columns of the sink's input.
#[derive(Clone, Default)]
pub struct Addressing {
    pub topic: Option<usize>,
    partition: Option<usize>,
    timestamp: Option<usize>,
    named_headers: Vec<(String, usize)>,
    header_list: Option<usize>,
}

fn is_header_list(kind: &DataType) -> bool {
    let DataType::List(item) = kind else { return false };
    let DataType::Struct(fields) = item.data_type() else { return false };
    let kind_of = |name| fields.find(name).map(|(_, field)| field.data_type());
    matches!(
        (kind_of("key"), kind_of("value")),
        (Some(DataType::Utf8View), Some(DataType::Utf8View | DataType::BinaryView))
    )
}

impl Addressing {
    /// The keys that [`Addressing::plan`] reads.
    pub fn keys() -> Vec<Key> {
        AddressKeys::keys()
    }

    pub fn plan(site: &mut Site, shape: &Shape) -> Option<Self> {
        let keys = AddressKeys::read_keys(&site.component.node, &site.component.title(), site.problems)?;
        let (named, list) = match keys.headers {
            Some(HeadersSetting::Named(named)) => (named.0, None),
            Some(HeadersSetting::List(field)) => (Vec::new(), Some(field)),
            None => (Vec::new(), None),
        };
        let mut typed =
            |name: Option<Placed<String>>, what: &str, expected: &str, fits: fn(&DataType) -> bool| {
                let Some(name) = name else { return Some(None) };
                let column = site.column(shape, &name, &format!("takes its {what} from"))?;
                let places_rows = ["topic", "partition"].contains(&what);
                let (why, fix) = match shape.data_type(column) {
                    kind if !fits(kind) => {
                        (format!("has the type {}", show_type(kind)), format!("name {expected}"))
                    }
                    _ if places_rows && shape.key.as_ref().is_some_and(|key| !key.contains(&column)) => (
                        "may change while a row keeps its key".to_owned(),
                        "name one of the stream's key fields".to_owned(),
                    ),
                    _ => return Some(Some(column)),
                };
                site.refuse(name.place, &format!("takes its {what} from `{}`, which {why}", name.value), &fix)
            };
        let topic = typed(keys.topic_field, "topic", "a string", |it| *it == DataType::Utf8View);
        let partition = typed(keys.partition, "partition", "an int32 or int64", DataType::is_integer);
        let timestamp = typed(keys.timestamp, "timestamp", "a timestamp", |it| *it == TIMESTAMP);
        let header_list = typed(list, "headers", "a list of `{key, value}`, or write a map", is_header_list);
        let (names, fields): (Vec<_>, Vec<_>) =
            named.into_iter().map(|(name, field)| (name.value, field)).unzip();
        let named_headers =
            names.into_iter().zip(site.key_columns(shape, &fields, "takes a header from")?).collect();
        Some(Self {
            topic: topic?,
            partition: partition?,
            timestamp: timestamp?,
            named_headers,
            header_list: header_list?,
        })
    }

    pub fn reads(&self) -> impl Iterator<Item = usize> {
        let named = self.named_headers.iter().map(|(_, column)| *column);
        [self.topic, self.partition, self.timestamp, self.header_list].into_iter().flatten().chain(named)
    }

    pub fn rows<'a>(&'a self, batch: &'a RecordBatch) -> Envelopes<'a> {
        let named =
            self.named_headers.iter().map(|(name, column)| (&**name, TextWriter::new(batch.column(*column))));
        Envelopes { addressing: self, batch, named_headers: named.collect() }
    }
}

/// An [`Addressing`] bound to one block.
pub struct Envelopes<'a> {
    addressing: &'a Addressing,
    batch: &'a RecordBatch,
    named_headers: Vec<(&'a str, TextWriter<'a>)>,
}

impl Envelopes<'_> {
    pub fn get(&mut self, row: usize) -> Result<Envelope<'_>, String> {
        let (Addressing { topic, partition, timestamp, header_list, .. }, batch) =
            (self.addressing, self.batch);
        let filled = |column: &Option<usize>| column.map(|it| batch.column(it)).filter(|it| it.is_valid(row));
        let partition = filled(partition).map(|column| match column.as_primitive_opt::<Int64Type>() {
            Some(wide) => i32::try_from(wide.value(row))
                .map_err(|_| format!("no topic has a partition {}", wide.value(row))),
            None => Ok(column.as_primitive::<Int32Type>().value(row)),
        });
        let named =
            self.named_headers.iter_mut().filter_map(|(name, value)| Some((*name, Some(value.get(row)?))));
        Ok(Envelope {
            topic: filled(topic).map(|column| column.as_string_view().value(row)),
            partition: partition.transpose()?,
            millis: filled(timestamp)
                .map(|it| it.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1000)),
            headers: filled(header_list).map_or_else(|| Ok(named.collect()), |column| listed(column, row))?,
        })
    }
}

type Header<'a> = (&'a str, Option<&'a [u8]>);

fn listed(column: &ArrayRef, row: usize) -> Result<Vec<Header<'_>>, String> {
    let lists = column.as_list::<i32>();
    let items = lists.values().as_struct();
    let (names, values) = (items["key"].as_string_view(), &items["value"]);
    let header = |item: usize| {
        if items.is_null(item) || names.is_null(item) {
            return Err("one of its headers has no key".to_owned());
        }
        let value = values.is_valid(item).then(|| match values.as_binary_view_opt() {
            Some(bytes) => bytes.value(item),
            None => values.as_string_view().value(item).as_bytes(),
        });
        Ok((names.value(item), value))
    };
    (lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize).map(header).collect()
}
