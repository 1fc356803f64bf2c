//! Typed values from the tree. [`settings!`](crate::settings) declares a group of keys once, for the
//! reader, the error messages and the reference alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::{Node, Place, Problems, Value, suggest};
use crate::units;

/// A JSON Schema.
pub type Schema = serde_json::Value;

/// A type that a manifest can spell.
pub trait Setting: Sized {
    /// What to write, such as "a duration such as `250ms`".
    fn expects() -> String;

    /// Reads the value of `key`. `None` comes with a problem that says why.
    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self>;

    /// What an editor can check. By default nothing.
    fn schema() -> Schema {
        json!({})
    }

    /// The value when the key is left out. `None` makes the key required.
    fn absent() -> Option<Self> {
        None
    }
}

/// Reports that `node` is not what `T` expects.
pub fn mismatch<T: Setting>(node: &Node, key: &str, problems: &mut Problems) -> Option<T> {
    problems.add(
        node.place,
        format!("`{key}` cannot be {}", node.shown()),
        format!("write {}", T::expects()),
    );
    None
}

/// With no `choices`, any scalar. A parameter may stand in place of either.
pub fn scalar_schema(choices: &[&str]) -> Schema {
    match choices {
        [] => json!({"type": ["string", "number", "boolean"]}),
        _ => json!({"anyOf": [{"enum": choices}, {"type": "string", "pattern": "\\$\\{|[A-Z-]"}]}),
    }
}

/// Implements [`Setting`] for a type that is parsed from one scalar.
#[macro_export]
macro_rules! scalar_setting {
    ($type:ty, $expects:expr, $parse:expr) => {
        impl $crate::manifest::Setting for $type {
            fn expects() -> String {
                $expects.to_owned()
            }

            fn schema() -> $crate::manifest::Schema {
                $crate::manifest::scalar_schema(&[])
            }

            fn read(
                node: &$crate::manifest::Node,
                key: &str,
                problems: &mut $crate::manifest::Problems,
            ) -> Option<Self> {
                node.as_str().and_then($parse).or_else(|| $crate::manifest::mismatch(node, key, problems))
            }
        }
    };
}

/// Records a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub f64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

/// A duration above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

/// A whole number above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count(pub u32);

fn whole(text: &str) -> Option<u64> {
    text.trim().replace('_', "").parse().ok()
}

scalar_setting!(String, "text", |text| Some(text.to_owned()));
scalar_setting!(u64, "a whole number", whole);
scalar_setting!(i64, "a whole number", |text| text.trim().replace('_', "").parse().ok());
scalar_setting!(u32, "a whole number up to 4294967295", |text| whole(text)?.try_into().ok());
scalar_setting!(usize, "a whole number", |text| whole(text)?.try_into().ok());
scalar_setting!(i32, "a whole number from -2147483648 to 2147483647", |text| {
    text.trim().replace('_', "").parse().ok()
});
scalar_setting!(Count, "a whole number above 0", |text| {
    whole(text).and_then(|count| u32::try_from(count).ok()).filter(|count| *count > 0).map(Count)
});
scalar_setting!(f64, "a number", |text| text.trim().parse().ok().filter(|number: &f64| number.is_finite()));
scalar_setting!(bool, "`true` or `false`", |text| text.trim().to_lowercase().parse().ok());
scalar_setting!(Duration, "a duration with its unit, such as `250ms`, `5s` or `2m`", units::parse_duration);
scalar_setting!(Period, "a duration above 0 with its unit, such as `250ms`, `5s` or `2m`", |text| {
    units::parse_duration(text).filter(|duration| !duration.is_zero()).map(Period)
});
scalar_setting!(Rate, "a rate with its unit, such as `500/s` or `50k/s`", |text| units::parse_rate(text)
    .map(Rate));
scalar_setting!(Size, "a size above 0 with its unit, such as `64MiB` or `2GiB`", |text| {
    units::parse_bytes(text).filter(|bytes| *bytes > 0).map(Size)
});

impl Setting for Node {
    fn expects() -> String {
        "a value".to_owned()
    }

    fn read(node: &Node, _: &str, _: &mut Problems) -> Option<Self> {
        Some(node.clone())
    }
}

impl<T: Setting> Setting for Option<T> {
    fn expects() -> String {
        T::expects()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        T::read(node, key, problems).map(Some)
    }

    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// A list, where one item may stand without its brackets.
impl<T: Setting> Setting for Vec<T> {
    fn expects() -> String {
        format!("one or a list of: {}", T::expects())
    }

    fn schema() -> Schema {
        json!({"anyOf": [T::schema(), {"type": "array", "items": T::schema()}]})
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let items = match &node.value {
            Value::List(items) => items.as_slice(),
            _ => std::slice::from_ref(node),
        };
        // Read them all before giving up, so that every wrong item is reported.
        let read: Vec<Option<T>> = items.iter().map(|item| T::read(item, key, problems)).collect();
        read.into_iter().collect()
    }
}

/// A value with its place, for checks that come after reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed<T> {
    pub value: T,
    pub place: Place,
}

impl<T: Setting> Setting for Placed<T> {
    fn expects() -> String {
        T::expects()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        T::read(node, key, problems).map(|value| Placed { value, place: node.place })
    }

    fn schema() -> Schema {
        T::schema()
    }
}

/// A map whose keys are the user's own names, in the order written.
#[derive(Clone, Debug, PartialEq)]
pub struct Named<T>(pub Vec<(Placed<String>, T)>);

impl<T: Setting> Setting for Named<T> {
    fn expects() -> String {
        format!("a map from names to: {}", T::expects())
    }

    fn schema() -> Schema {
        json!({"type": "object", "additionalProperties": T::schema()})
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let Value::Map(entries) = &node.value else {
            let message = format!("`{key}` cannot be {}", node.shown_for_map());
            problems.add(node.place, message, format!("write {}", Self::expects()));
            return None;
        };
        let read = entries.iter().map(|entry| {
            let name = Placed { value: entry.key.clone(), place: entry.place };
            Some((name, T::read(&entry.node, &entry.key, problems)?))
        });
        read.collect::<Vec<_>>().into_iter().collect::<Option<_>>().map(Named)
    }
}

impl<T: Setting> Setting for BTreeMap<String, T> {
    fn expects() -> String {
        Named::<T>::expects()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let Named(entries) = Named::read(node, key, problems)?;
        Some(entries.into_iter().map(|(name, value)| (name.value, value)).collect())
    }
}

/// A path as written. `-` is standard input or output.
#[derive(Clone, Debug, PartialEq)]
pub struct PathSetting {
    text: String,
    from_outside: bool,
    pub place: Place,
}

impl PathSetting {
    /// The path to open, given the manifest's folder, or `None` for `-`.
    pub fn resolve(&self, folder: &Path) -> Option<PathBuf> {
        match (self.text.as_str(), self.from_outside) {
            ("-", _) => None,
            (path, true) => Some(PathBuf::from(path)),
            (path, false) => Some(folder.join(path)),
        }
    }
}

impl Setting for PathSetting {
    fn expects() -> String {
        "a path".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        match &node.value {
            Value::Text(text) if !text.text.is_empty() => {
                let path =
                    Self { text: text.text.clone(), from_outside: text.from_outside, place: node.place };
                problems.ask_gate(node.place, |gate| gate.admit_path(&path)).map(|()| path)
            }
            _ => mismatch(node, key, problems),
        }
    }
}

/// Picks among fixed names, whatever the letter case and with `-` for `_`.
pub fn choose<T: Copy>(node: &Node, key: &str, choices: &[(&str, T)], problems: &mut Problems) -> Option<T> {
    let written = node.as_str().unwrap_or_default().trim().to_lowercase().replace('-', "_");
    let found = choices.iter().find(|(name, _)| *name == written).map(|(_, choice)| *choice);
    if found.is_none() {
        let fix = suggest("it is one of", &written, choices.iter().map(|(name, _)| name));
        problems.add(node.place, format!("`{key}` cannot be {}", node.shown()), fix);
    }
    found
}

/// Implements [`Setting`] for an enum whose values have fixed names.
#[macro_export]
macro_rules! choice_setting {
    ($type:ty { $($name:literal => $value:expr),+ $(,)? }) => {
        impl $crate::manifest::Setting for $type {
            fn expects() -> String {
                [$(concat!("`", $name, "`")),+].join(" or ")
            }

            fn schema() -> $crate::manifest::Schema {
                $crate::manifest::scalar_schema(&[$($name),+])
            }

            fn read(
                node: &$crate::manifest::Node,
                key: &str,
                problems: &mut $crate::manifest::Problems,
            ) -> Option<Self> {
                $crate::manifest::choose(node, key, &[$(($name, $value)),+], problems)
            }
        }
    };
}
