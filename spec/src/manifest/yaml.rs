//! Bytes to a tree, within limits that make a hostile file cheap to refuse.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Entry, Node, Place, Problems, Text, Value};

pub const MAX_MANIFEST_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// What aliases may add in all, by [`Node::weight`].
const MAX_ALIASED_WEIGHT: usize = 4 << 20;
const NO_BREAK_FIX: &str = "replace its no-break spaces (U+00A0), which come from web pages, with plain ones";

pub fn parse(bytes: &[u8], problems: &mut Problems) -> Option<Node> {
    let text = decode(bytes, problems)?;
    let mut reader = Reader {
        events: Parser::new_from_str(&text),
        text: &text,
        lines: text.lines().collect(),
        anchors: HashMap::new(),
        aliased: 0,
        end: Place::START,
        problems,
    };
    reader.document()
}

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and any line ending.
pub fn decode(bytes: &[u8], problems: &mut Problems) -> Option<String> {
    if bytes.len() > MAX_MANIFEST_BYTES {
        problems.add(
            Place::START,
            "the manifest is larger than 1MiB",
            "check that this file is the manifest",
        );
        return None;
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16(&units).map_err(|_| 0)
    };
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| error.utf8_error().valid_up_to()),
    };
    match text {
        Ok(text) => Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")),
        Err(valid) => {
            let line = 1 + bytes[..valid].iter().filter(|byte| **byte == b'\n').count();
            problems.add(
                Place { line, column: 1 },
                "this line is not UTF-8 text",
                "save the manifest as UTF-8",
            );
            None
        }
    }
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    lines: Vec<&'a str>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
    /// Where the last event ended.
    end: Place,
    problems: &'a mut Problems,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Place)> {
        match self.events.next_event()? {
            Ok((event, span)) => {
                self.end = Place { line: span.end.line(), column: span.end.col() + 1 };
                Some((event, Place { line: span.start.line(), column: span.start.col() + 1 }))
            }
            Err(error) => {
                let place = Place { line: error.marker().line(), column: error.marker().col() + 1 };
                let line = self.lines.get(place.line.saturating_sub(1)).copied().unwrap_or("");
                let fix = if line.trim_start_matches(' ').starts_with('\t') {
                    "indent with spaces: YAML allows no tabs there"
                } else if self.text.lines().any(|line| line.starts_with("```")) {
                    "remove the lines of ``` that were copied with it"
                } else if self.text.contains(":\u{a0}") || self.text.contains("\n\u{a0}") {
                    NO_BREAK_FIX
                } else if line.contains("${") && line.contains(['[', ',']) {
                    "inside `{…}` or `[…]`, put quotes around a value that has `${…}`"
                } else {
                    "check the indentation, and put quotes around a value that has `: ` or starts with a symbol"
                };
                self.fail(place, &format!("this is not valid YAML: {}", error.info()), fix)
            }
        }
    }

    fn fail<T>(&mut self, place: Place, message: &str, fix: &str) -> Option<T> {
        self.problems.add(place, message, fix);
        None
    }

    fn document(&mut self) -> Option<Node> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, place) => match self.node(event, place, 0)? {
                    Node { value: Value::Null, .. } => {}
                    _ if root.is_some() => {
                        return self.fail(
                            place,
                            "a second document starts here",
                            "keep one topology in a file",
                        );
                    }
                    node => root = Some(node),
                },
            }
        }
        root.or_else(|| {
            self.fail(Place::START, "the manifest is empty", "start with `version: 1` and a `name`")
        })
    }

    fn node(&mut self, event: Event<'a>, place: Place, depth: usize) -> Option<Node> {
        if depth > MAX_DEPTH {
            return self.too_deep(place);
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, place, depth),
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if ["", "~", "null"].contains(&&*text) => {
                (Value::Null, anchor)
            }
            Event::Scalar(text, style, anchor, _) => {
                let origin = self.origin(&text, style, place);
                (Value::Text(Text { text: text.into_owned(), origin, ..Text::default() }), anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            _ => return self.fail(place, "a value is missing here", "check the indentation"),
        };
        let node = Node { place, value };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Some(node)
    }

    /// See [`Text::origin`]. The scalar has just been read.
    fn origin(&self, text: &str, style: ScalarStyle, start: Place) -> Option<Place> {
        let quotes = usize::from(style != ScalarStyle::Plain);
        let unchanged = Place { column: start.column + text.chars().count() + 2 * quotes, ..start };
        if style == ScalarStyle::Literal {
            // `start` is the `|`. The indentation is what the first line that has text has lost.
            let (index, first) = text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())?;
            let indentation = self.lines.get(start.line + index)?.len().checked_sub(first.len())?;
            return Some(Place { line: start.line + 1, column: indentation + 1 });
        }
        (self.end == unchanged).then_some(Place { column: start.column + quotes, ..start })
    }

    fn too_deep<T>(&mut self, place: Place) -> Option<T> {
        self.fail(place, &format!("values are nested more than {MAX_DEPTH} deep"), "flatten them")
    }

    fn alias(&mut self, anchor: usize, place: Place, depth: usize) -> Option<Node> {
        let Some(node) = self.anchors.get(&anchor) else {
            return self.fail(place, "this alias is inside the value that it names", "write the value out");
        };
        self.aliased += node.weight();
        if self.aliased > MAX_ALIASED_WEIGHT {
            return self.fail(place, "aliases expand to more than 4MiB", "use fewer aliases inside aliases");
        }
        if depth + node.depth() > MAX_DEPTH {
            return self.too_deep(place);
        }
        Some(node.clone())
    }

    fn list(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Some(Value::List(items)),
                (event, place) => items.push(self.node(event, place, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Option<Value> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        loop {
            let (key, place) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, ScalarStyle::Plain, ..), place)
                    if key.starts_with('\u{a0}') || key.contains(":\u{a0}") =>
                {
                    return self.fail(place, "YAML does not take a no-break space for a space", NO_BREAK_FIX);
                }
                (Event::Scalar(key, ..), place) => (key.into_owned(), place),
                (_, place) => {
                    return self.fail(place, "a key must be plain text", "put quotes around this value");
                }
            };
            let (event, value_place) = self.next()?;
            let mut node = self.node(event, value_place, depth + 1)?;
            if node.value == Value::Null {
                node.place = place;
            }
            match node.value {
                Value::Map(inherited) if key == "<<" => merged.extend(inherited),
                Value::List(maps) if key == "<<" => {
                    merged.extend(maps.iter().flat_map(Node::entries).cloned())
                }
                _ if keys.insert(key.clone()) => entries.push(Entry { key, place, node }),
                _ => self.problems.add(
                    place,
                    format!("`{key}` is given twice"),
                    "remove or rename one of them",
                ),
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Some(Value::Map(entries))
    }
}
