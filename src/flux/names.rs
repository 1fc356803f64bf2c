//! Storm takes any text as an id, and a manifest only a safe alphabet.

use std::collections::{HashMap, HashSet};

/// Leaves room for a number, and for the id of a sink that is named after it.
const LONGEST_NAME: usize = 80;

pub fn safe_name(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    if text.is_empty() { "-".to_owned() } else { text.chars().take(LONGEST_NAME).map(safe).collect() }
}

/// Each Flux id's counterpart in the manifest.
#[derive(Default)]
pub struct Names {
    chosen: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Names {
    /// An id that is already safe stays as it is.
    pub fn of<'a>(ids: impl Iterator<Item = &'a String>) -> Self {
        let (mut names, mut ids) = (Self::default(), Vec::from_iter(ids));
        ids.sort_by_key(|id| safe_name(id) != **id);
        for id in ids {
            let name = names.unused(&safe_name(id));
            names.chosen.insert(id.clone(), name);
        }
        names
    }

    pub fn get(&self, id: &str) -> &str {
        &self.chosen[id]
    }

    /// `wanted`, with a number after it if it is taken.
    pub fn unused(&mut self, wanted: &str) -> String {
        let mut names =
            std::iter::once(wanted.to_owned()).chain((2..).map(|repeat| format!("{wanted}-{repeat}")));
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }
}
