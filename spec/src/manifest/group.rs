//! Groups of keys. Unknown keys are errors, and a wrong value never hides the problems after it.

use serde_json::json;

use super::{Node, Problems, Schema, Setting, Value, suggest};

/// One key of a group, as the reference shows it.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: &'static str,
    pub about: &'static str,
    pub expects: String,
    /// As it would be written in a manifest.
    pub default: Option<&'static str>,
    pub required: bool,
    schema: fn() -> Schema,
}

impl Key {
    pub fn of<T: Setting>(name: &'static str, about: &'static str, default: Option<&'static str>) -> Self {
        let required = default.is_none() && T::absent().is_none();
        Self { name, about, expects: T::expects(), default, required, schema: T::schema }
    }

    /// The JSON Schema of a map that has these keys and no others.
    pub fn map_schema(keys: &[Key]) -> Schema {
        let described = |key: &Key| {
            let mut schema = (key.schema)();
            let default = key.default.map(|default| format!(" By default `{default}`.")).unwrap_or_default();
            schema["description"] = format!("{} Write {}.{default}", key.about, key.expects).into();
            (key.name, schema)
        };
        let required = Vec::from_iter(keys.iter().filter(|key| key.required).map(|key| key.name));
        let properties = Schema::from_iter(keys.iter().map(described));
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }
}

/// A struct declared with [`settings!`](crate::settings).
pub trait Settings: Sized {
    const ABOUT: &'static str;

    fn keys() -> Vec<Key>;

    /// Reads its own keys from `node` and ignores any others. `owner` names the map in messages.
    fn read_keys(node: &Node, owner: &str, problems: &mut Problems) -> Option<Self>;

    /// Like `read_keys`, but reports keys that are neither its own nor in `also`.
    fn read_all(node: &Node, owner: &str, also: &[&str], problems: &mut Problems) -> Option<Self> {
        let own = Self::keys();
        let known: Vec<&str> = own.iter().map(|key| key.name).chain(also.iter().copied()).collect();
        if !matches!(node.value, Value::Map(_)) {
            let fix = format!("write a map with the keys: {}", known.join(", "));
            problems.add(node.place, format!("{owner} cannot be {}", node.shown_for_map()), fix);
            return None;
        }
        for entry in node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str())) {
            let fix = suggest("its keys are", &entry.key, &known);
            problems.add(entry.place, format!("{owner} has no key `{}`", entry.key), fix);
        }
        Self::read_keys(node, owner, problems)
    }
}

#[doc(hidden)]
pub fn read_key<T: Setting>(node: &Node, key: &Key, owner: &str, problems: &mut Problems) -> Option<T> {
    let written = node.get(key.name);
    if written.is_none() && key.required {
        let fix = format!("add `{}:` with {}", key.name, key.expects);
        problems.add(node.place, format!("{owner} needs `{}`", key.name), fix);
    }
    // A wrong value falls back to the default, so that the checks which need this group still run.
    written.and_then(|value| T::read(value, key.name, problems)).or_else(|| match key.default {
        Some(default) => T::read(&Node::text(node.place, default), key.name, problems),
        None => T::absent(),
    })
}

/// Declares a group of manifest keys. A key is required unless it is an `Option` or has a default, which
/// is written as a manifest would. The doc comments become the reference.
///
/// ```
/// orientstream_spec::settings! {
///     /// Waits before it passes a record on.
///     struct DelaySettings {
///         /// How long to wait.
///         delay: std::time::Duration = "1s",
///     }
/// }
/// use orientstream_spec::manifest::Settings;
/// assert_eq!(DelaySettings::keys()[0].default, Some("1s"));
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[doc = $about:literal])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field_visibility:vis $field:ident : $type:ty $(= $default:literal)?),* $(,)?
        }
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[doc = $doc])* $field_visibility $field: $type),*
        }

        impl $crate::manifest::Settings for $name {
            const ABOUT: &'static str = concat!($($about),*);

            fn keys() -> Vec<$crate::manifest::Key> {
                vec![$({
                    let defaults: &[&str] = &[$($default)?];
                    let name = stringify!($field).trim_start_matches("r#");
                    $crate::manifest::Key::of::<$type>(name, concat!($($doc),*).trim(), defaults.first().copied())
                }),*]
            }

            #[allow(unused_variables, unused_mut)]
            fn read_keys(
                node: &$crate::manifest::Node,
                owner: &str,
                problems: &mut $crate::manifest::Problems,
            ) -> Option<Self> {
                let mut keys = Self::keys().into_iter();
                let read = ($($crate::manifest::read_key::<$type>(node, &keys.next()?, owner, problems),)*);
                let ($($field,)*) = read;
                Some(Self { $($field: $field?),* })
            }
        }

        impl $crate::manifest::Setting for $name {
            fn expects() -> String {
                let keys = <Self as $crate::manifest::Settings>::keys();
                format!("`{{{}}}`", keys.iter().map(|key| key.name).collect::<Vec<_>>().join(", "))
            }

            fn schema() -> $crate::manifest::Schema {
                $crate::manifest::Key::map_schema(&<Self as $crate::manifest::Settings>::keys())
            }

            fn read(
                node: &$crate::manifest::Node,
                key: &str,
                problems: &mut $crate::manifest::Problems,
            ) -> Option<Self> {
                <Self as $crate::manifest::Settings>::read_all(node, &format!("`{key}`"), &[], problems)
            }
        }
    };
}
