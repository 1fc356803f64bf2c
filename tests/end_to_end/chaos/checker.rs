//! Compares all that a topic holds with the answer. The last rows show a loss, and only the history of each key
//! shows a repeat.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

const FLAWS_SHOWN: usize = 5;

/// A key with its number, or with `None` for a tombstone.
pub type Row = (String, Option<i64>);

/// What the rows of one key must be.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Once,
    /// Each is greater than the one before.
    Rising,
    /// Likewise, and a row may be deleted.
    RisingWhileRanked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// A row that came again, or a key that went back to an earlier state.
    Repeated,
    /// A key that is missing, or ends too low.
    Lost,
    /// A key that should not be there, or ends too high.
    Excess,
}

pub struct Verdict {
    pub topic: String,
    rows: usize,
    keys: usize,
    flaws: BTreeMap<Flaw, Vec<String>>,
}

impl Verdict {
    pub fn of(
        topic: &str,
        history: History,
        rows: impl Iterator<Item = Row>,
        answer: &BTreeMap<String, i64>,
    ) -> Self {
        assert!(!answer.is_empty(), "nothing is expected in {topic}, which proves nothing");
        let mut verdict =
            Self { topic: topic.to_owned(), rows: 0, keys: answer.len(), flaws: BTreeMap::new() };
        let mut note = |flaw, what: String| verdict.flaws.entry(flaw).or_default().push(what);
        // Each key's last row, and the last that was no tombstone.
        let mut seen: HashMap<String, (Option<i64>, Option<i64>)> = HashMap::new();
        for (key, number) in rows {
            verdict.rows += 1;
            let (last, last_number) = seen.get(&key).copied().unwrap_or_default();
            let follows = match history {
                History::Once => number.is_some() && last_number.is_none(),
                History::RisingWhileRanked if number.is_none() => last.is_some(),
                History::Rising | History::RisingWhileRanked => number > last_number,
            };
            if !follows {
                note(Flaw::Repeated, format!("{key}: {number:?} after {last:?}"));
            }
            seen.insert(key, (number, number.or(last_number)));
        }
        for key in answer.keys().chain(seen.keys().filter(|key| !answer.contains_key(*key))) {
            let (found, expected) = (seen.get(key).and_then(|(last, _)| *last), answer.get(key).copied());
            if found != expected {
                let flaw = if found < expected { Flaw::Lost } else { Flaw::Excess };
                note(flaw, format!("{key}: ends as {found:?} instead of {expected:?}"));
            }
        }
        verdict
    }

    pub fn is_exact(&self) -> bool {
        self.flaws.is_empty()
    }

    pub fn has(&self, flaw: Flaw) -> bool {
        self.flaws.contains_key(&flaw)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.is_exact() { "exact" } else { "WRONG" };
        write!(out, "{:<32}{:>8} rows for {:>7} keys: {outcome}", self.topic, self.rows, self.keys)?;
        for (flaw, cases) in &self.flaws {
            write!(out, "\n  {flaw:?}, {} times:", cases.len())?;
            cases.iter().take(FLAWS_SHOWN).try_for_each(|case| write!(out, "\n    {case}"))?;
        }
        Ok(())
    }
}

#[test]
fn every_way_of_being_wrong_is_found() {
    use Flaw::*;
    use History::*;
    // A row is a key and a digit, or a key and `-` for a tombstone.
    let cases: [(History, &str, &[Flaw]); 14] = [
        (Once, "b1 a3", &[]),
        (Once, "a3", &[Lost]),
        (Once, "a3 b1 a3", &[Repeated]),
        (Once, "a2 a3 b1", &[Repeated]),
        (Once, "a3 b1 c1", &[Excess]),
        (Rising, "a1 b1 a3", &[]),
        (Rising, "a1 b1 a2", &[Lost]),
        (Rising, "a1 b1 a4", &[Excess]),
        (Rising, "a1 b1 a1 a3", &[Repeated]),
        (Rising, "a2 b1 a1 a3", &[Repeated]),
        (Rising, "a1 a- a3 b1", &[Repeated]),
        (RisingWhileRanked, "a1 c2 a- c- a3 b1", &[]),
        (RisingWhileRanked, "c2 c- c- a3 b1", &[Repeated]),
        (RisingWhileRanked, "a3 a- a3 b1 c1", &[Repeated, Excess]),
    ];
    let answer = BTreeMap::from([("a".to_owned(), 3), ("b".to_owned(), 1)]);
    for (history, rows, flaws) in cases {
        let parsed = rows.split(' ').map(|row| (row[..1].to_owned(), row[1..].parse().ok()));
        assert_eq!(
            Vec::from_iter(Verdict::of("t", history, parsed, &answer).flaws.into_keys()),
            flaws,
            "{rows}"
        );
    }
}
