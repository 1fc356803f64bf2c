//! What is wrong with a manifest. Problems are gathered, so that one run reports them all.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Gate;

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub fix: String,
}

/// In the order of their places, with none twice.
#[derive(Clone, Debug, Default)]
pub struct Problems {
    all: Vec<Problem>,
    gate: Option<Arc<dyn Gate>>,
}

impl Problems {
    /// What `gate` refuses is a problem too.
    pub fn behind(gate: Option<Arc<dyn Gate>>) -> Self {
        Self { all: Vec::new(), gate }
    }

    /// `None` comes with a problem.
    pub(super) fn ask_gate(
        &mut self,
        place: Place,
        ask: impl FnOnce(&dyn Gate) -> Result<(), [String; 2]>,
    ) -> Option<()> {
        self.gate.as_deref().map_or(Ok(()), ask).map_err(|[message, fix]| self.add(place, message, fix)).ok()
    }

    pub fn add(&mut self, place: Place, message: impl Into<String>, fix: impl Into<String>) {
        let problem = Problem { place, message: message.into(), fix: fix.into() };
        if !self.all.contains(&problem) {
            let after = self.all.partition_point(|other| other.place <= place);
            self.all.insert(after, problem);
        }
    }

    pub fn all(&self) -> &[Problem] {
        &self.all
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// One problem to a pair of lines, as compilers print them.
    pub fn render(&self, file: &str) -> String {
        let mut text = String::new();
        for Problem { place, message, fix } in &self.all {
            let _ = writeln!(text, "{file}:{}:{}: {message}\n  {fix}", place.line, place.column);
        }
        text
    }
}

/// A fix for a name that is not among `known`: `"{lead}: a, b. Did you mean `a`?"`.
pub fn suggest<S: AsRef<str>>(lead: &str, wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let mut listed = known.iter().take(MOST_LISTED).cloned().collect::<Vec<_>>().join(", ");
    match known.len() {
        0 => listed.push_str("none"),
        count if count > MOST_LISTED => listed.push_str(", …"),
        _ => {}
    }
    let wrong: String = wrong.to_lowercase().chars().take(64).collect();
    let distances = known.iter().map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name));
    match distances.min().filter(|(distance, _)| *distance <= wrong.len().div_ceil(3).min(3)) {
        Some((_, name)) => format!("{lead}: {listed}. Did you mean `{name}`?"),
        None => format!("{lead}: {listed}"),
    }
}
