//! A manifest as a tree in which every value knows its place. Scalars stay text until a key gives them
//! a type, so `no` is never false and `007` never 7 by accident.

use super::Place;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Text(Text),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    pub text: String,
    /// It starts with a value from `--set` or the environment, so as a path it starts at the working
    /// directory.
    pub from_outside: bool,
    /// What was written, if a secret went into it. Messages show this in its place.
    pub masked: Option<String>,
    /// Where its first line starts, if its lines stand in the manifest as they are, each at that column.
    pub origin: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub place: Place,
    pub node: Node,
}

impl Node {
    pub fn text(place: Place, text: &str) -> Self {
        Node { place, value: Value::Text(Text { text: text.to_owned(), ..Text::default() }) }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(&text.text),
            _ => None,
        }
    }

    /// The entries of a map. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The value under `key`, unless it is missing or empty.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries().iter().find(|entry| entry.key == key)?;
        (entry.node.value != Value::Null).then_some(&entry.node)
    }

    /// The value as a message may quote it.
    pub fn shown(&self) -> String {
        match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
            Value::Text(Text { text, masked, .. }) => {
                let text = masked.as_ref().unwrap_or(text);
                let cut: String =
                    text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
                format!("`{cut}{}`", if text.chars().count() > 60 { "…" } else { "" })
            }
        }
    }

    /// Like `shown`, where a map is expected. Text there is often a login in one line, so it is not quoted.
    pub fn shown_for_map(&self) -> String {
        if self.as_str().is_some() { "text".to_owned() } else { self.shown() }
    }

    /// How many values it holds and how many bytes of text, as one measure of size.
    pub(super) fn weight(&self) -> usize {
        16 + match &self.value {
            Value::Null => 0,
            Value::Text(text) => text.text.len(),
            Value::List(items) => items.iter().map(Node::weight).sum(),
            Value::Map(entries) => entries.iter().map(|entry| entry.key.len() + entry.node.weight()).sum(),
        }
    }

    pub(super) fn depth(&self) -> usize {
        match &self.value {
            Value::Null | Value::Text(_) => 0,
            Value::List(items) => 1 + items.iter().map(Node::depth).max().unwrap_or(0),
            Value::Map(entries) => 1 + entries.iter().map(|entry| entry.node.depth()).max().unwrap_or(0),
        }
    }
}
