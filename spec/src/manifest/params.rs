//! `${name}` and `${env:NAME}`. A value goes into the text of one scalar after parsing, and is not read
//! again, so it can add neither structure nor further references.

use std::collections::BTreeMap;

use super::{Node, Place, Problems, Secrets, Text, Value, suggest};

const MAX_SUBSTITUTED_BYTES: usize = 4 << 20;

/// The values from outside the manifest.
pub struct Outside<'a> {
    /// From `--set name=value`.
    pub set: &'a [(String, String)],
    pub env: &'a dyn Fn(&str) -> Option<String>,
}

/// Replaces the references throughout `root`.
pub fn substitute(root: &mut Node, outside: &Outside, problems: &mut Problems) -> Secrets {
    let mut scope =
        Scope { params: BTreeMap::new(), outside, secrets: Secrets::default(), added: 0, problems };
    let declared = root.get("params").cloned();
    let entries = declared.as_ref().map_or(&[][..], Node::entries);
    for (name, _) in outside.set.iter().filter(|(name, _)| entries.iter().all(|entry| entry.key != *name)) {
        scope.problems.add(
            declared.as_ref().map_or(Place::START, |params| params.place),
            format!("`--set {name}=…` names no parameter of this manifest"),
            suggest("its `params` are", name, entries.iter().map(|entry| &entry.key)),
        );
    }
    for entry in entries {
        let value = match (outside.set.iter().rfind(|(name, _)| *name == entry.key), &entry.node.value) {
            (Some((_, text)), _) => Some(Text { text: text.clone(), from_outside: true, ..Text::default() }),
            (None, Value::Text(default)) => Some(scope.expand(&default.text, entry.node.place)),
            (None, Value::Null) => None,
            (None, _) => {
                let message = format!("parameter `{}` is {}", entry.key, entry.node.shown());
                scope.problems.add(
                    entry.node.place,
                    message,
                    "a parameter is one value and cannot add structure",
                );
                Some(Text::default())
            }
        };
        scope.params.insert(entry.key.clone(), value);
    }
    if let Value::Map(entries) = &mut root.value {
        entries
            .iter_mut()
            .filter(|entry| entry.key != "params")
            .for_each(|entry| scope.visit(&mut entry.node));
    }
    scope.secrets.0.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    scope.secrets
}

struct Scope<'a> {
    /// `None` for a parameter with no default that was not set.
    params: BTreeMap<String, Option<Text>>,
    outside: &'a Outside<'a>,
    secrets: Secrets,
    added: usize,
    problems: &'a mut Problems,
}

impl Scope<'_> {
    fn visit(&mut self, node: &mut Node) {
        match &mut node.value {
            Value::Null => {}
            Value::Text(text) => {
                let expanded = self.expand(&text.text, node.place);
                let same_lines = expanded.text.lines().count() == text.text.lines().count();
                *text = Text { origin: text.origin.filter(|_| same_lines), ..expanded };
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.visit(item)),
            Value::Map(entries) => entries.iter_mut().for_each(|entry| self.visit(&mut entry.node)),
        }
    }

    fn expand(&mut self, written: &str, place: Place) -> Text {
        let mut result = Text::default();
        let mut rest = written;
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                result.text.extend([before, "${"]);
                rest = after;
                continue;
            }
            result.text.push_str(before);
            let Some((name, after)) = after.split_once('}') else {
                self.problems.add(
                    place,
                    "`${` is never closed",
                    "add the `}`, or write `$${` for the text itself",
                );
                return result;
            };
            rest = after;
            let Some(value) = self.look_up(name.trim(), place) else {
                // With no braces left in it, the value causes no second problem.
                result.text.extend(["$", name]);
                continue;
            };
            self.added += value.text.len();
            if self.added > MAX_SUBSTITUTED_BYTES {
                self.problems.add(
                    place,
                    "parameters expand to more than 4MiB",
                    "use fewer parameters in parameters",
                );
                return Text::default();
            }
            result.from_outside |= result.text.is_empty() && value.from_outside;
            result.text.push_str(&value.text);
            if value.masked.is_some() {
                result.masked = Some(written.to_owned());
            }
        }
        result.text.push_str(rest);
        result
    }

    fn look_up(&mut self, name: &str, place: Place) -> Option<Text> {
        if let Some(variable) = name.strip_prefix("env:") {
            self.problems.ask_gate(place, |gate| gate.admit_variable(variable))?;
            let Some(text) = (self.outside.env)(variable) else {
                let message = format!("the environment variable `{variable}` is not set");
                self.problems.add(place, message, format!("export {variable} before you run this"));
                return None;
            };
            self.secrets.0.push((variable.to_owned(), text.clone()));
            return Some(Text { text, from_outside: true, masked: Some(String::new()), origin: None });
        }
        let fix = match self.params.get(name) {
            Some(Some(value)) => return Some(value.clone()),
            Some(None) => format!("it has no default, so pass `--set {name}=VALUE`"),
            None => suggest("declare it under `params`, which has", name, self.params.keys()),
        };
        self.problems.add(place, format!("`${{{name}}}` has no value"), fix);
        None
    }
}
