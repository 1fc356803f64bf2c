//! What is wrong with a manifest. Problems are gathered, so that one run reports them all.

use std::fmt::Write;

use serde::Serialize;

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub fix: String,
}

/// In the order of their places, with none twice.
#[derive(Clone, Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn add(&mut self, place: Place, message: impl Into<String>, fix: impl Into<String>) {
        let problem = Problem { place, message: message.into(), fix: fix.into() };
        if !self.0.contains(&problem) {
            let after = self.0.partition_point(|other| other.place <= place);
            self.0.insert(after, problem);
        }
    }

    pub fn all(&self) -> &[Problem] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One problem to a pair of lines, as compilers print them.
    pub fn render(&self, file: &str) -> String {
        let mut text = String::new();
        for Problem { place, message, fix } in &self.0 {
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
