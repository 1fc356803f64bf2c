//! Writes YAML in which the user's text stays text: every value is quoted unless it is plainly a word or a number.

use std::collections::BTreeSet;
use std::fmt::Write;

use orientstream_spec::manifest::{Node, Value};

/// A parameter for a `$` just before a placeholder, where `$${` would be an escape.
pub const DOLLAR: &str = "dollar-sign";

#[derive(Default)]
pub struct Yaml {
    pub text: String,
    /// What the user must replace.
    pub marks: Vec<String>,
    /// The properties that placeholders have named.
    pub params: BTreeSet<String>,
}

impl Yaml {
    pub fn line(&mut self, depth: usize, line: &str) {
        let _ = writeln!(self.text, "{}{line}", "  ".repeat(depth));
    }

    pub fn comment(&mut self, depth: usize, comment: &str) {
        self.line(depth, &format!("# {}", one_line(comment)));
    }

    /// A comment that is also listed for the user. `subject` is such as "bolt `count`".
    pub fn mark(&mut self, depth: usize, subject: &str, what: &str) {
        self.comment(depth, &format!("REPLACE: {what}"));
        self.marks.push(one_line(&format!("{subject}: {what}")));
    }

    /// Flux's `${name}` becomes a parameter, and its `${ENV-NAME}` a secret.
    pub fn scalar(&mut self, text: &str) -> String {
        let (mut converted, mut rest) = (String::new(), text);
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        while let Some((before, after)) = rest.split_once("${") {
            converted.push_str(before);
            let end = after.find(|c: char| "}$".contains(c)).filter(|end| after[*end..].starts_with('}'));
            let Some(name) = end.map(|end| &after[..end]).filter(|name| is_plain(name)) else {
                converted.push_str("$${");
                rest = after;
                continue;
            };
            let dollars = converted.len() - converted.trim_end_matches('$').len();
            converted.truncate(converted.len() - dollars);
            converted.push_str(&format!("${{{DOLLAR}}}").repeat(dollars));
            self.params.extend((dollars > 0).then(|| DOLLAR.to_owned()));
            match name.strip_prefix("ENV-") {
                Some(variable) => converted.extend(["${env:", variable, "}"]),
                None => {
                    converted.extend(["${", name, "}"]);
                    self.params.insert(name.to_owned());
                }
            }
            rest = &after[name.len() + 1..];
        }
        quoted(&(converted + rest))
    }

    pub fn list<'a>(&mut self, items: impl IntoIterator<Item = &'a String>) -> String {
        format!("[{}]", Vec::from_iter(items.into_iter().map(|item| self.scalar(item))).join(", "))
    }

    /// Any value, on one line. A number or a truth value that had no quotes gets none.
    pub fn value(&mut self, node: &Node) -> String {
        match &node.value {
            Value::Null => "null".to_owned(),
            Value::Text(text) => match serde_json::from_str(&text.text.to_lowercase()) {
                Ok(serde_json::Value::Number(_) | serde_json::Value::Bool(_))
                    if text.origin == Some(node.place) =>
                {
                    text.text.to_lowercase()
                }
                _ => self.scalar(&text.text),
            },
            Value::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|it| self.value(it))).join(", "))
            }
            Value::Map(entries) => {
                let entries =
                    entries.iter().map(|it| format!("{}: {}", quoted(&it.key), self.value(&it.node)));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
        }
    }
}

/// For a key, in which nothing is substituted.
pub fn quoted(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
        && !["null", "true", "false"].contains(&text.to_lowercase().as_str());
    if is_word { text.to_owned() } else { in_quotes(text) }
}

fn in_quotes(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' => escaped.extend(['\\', c]),
            _ if is_invisible(c) => _ = write!(escaped, "\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    format!("\"{escaped}\"")
}

fn one_line(text: &str) -> String {
    text.replace(is_invisible, " ")
}

fn is_invisible(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
