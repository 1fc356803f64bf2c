//! `chaos`: the end-to-end tests of faults, with long schedules. Each starts its own broker, since it must be able
//! to kill it or cut it off.

use std::num::NonZeroU32;
use std::time::SystemTime;

use crate::flags::take_number;
use crate::kafka::Distribution;
use crate::{Result, cargo, process, system};

/// Each test's flag, its name, and its usual number of faults.
const TESTS: [(&str, &str, u32); 2] = [
    ("--process", "chaos::results_are_exact_under_a_schedule_of_faults", 200),
    ("--workers", "chaos::workers::results_are_exact_while_workers_come_go_and_fail", 100),
];

#[derive(Debug, PartialEq)]
pub struct Chaos {
    /// The tests, each with its number of faults.
    tests: Vec<(&'static str, u32)>,
    seed: u64,
}

impl Chaos {
    pub fn parse(words: &[&str]) -> Result<Self> {
        let mut words = words.to_vec();
        let faults = take_number(&mut words, "--faults")?.map(NonZeroU32::get);
        let named = Vec::from_iter(words.extract_if(.., |word| TESTS.iter().any(|(flag, ..)| flag == word)));
        let chosen = TESTS.iter().filter(|(flag, ..)| named.is_empty() || named.contains(flag));
        let tests = chosen.map(|(_, test, usual)| (*test, faults.unwrap_or(*usual))).collect();
        let fresh_seed = SystemTime::UNIX_EPOCH.elapsed()?.subsec_micros().into();
        let seed = take_number(&mut words, "--seed")?.unwrap_or(fresh_seed);
        match words.first() {
            Some(word) => Err(format!("`chaos` does not take `{word}`").into()),
            None => Ok(Self { tests, seed }),
        }
    }

    pub fn run(&self) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Err("`chaos` runs on Linux only, where it can fill a process's disk".into());
        }
        system::ensure(system::BUILD_TOOLS)?;
        Distribution::fetch()?;
        self.tests.iter().try_for_each(|(name, faults)| {
            println!("{faults} faults from seed {}", self.seed);
            let mut test = cargo::command(&["test", "--test", "end_to_end", "--"]);
            test.args(["--ignored", "--nocapture", "--exact", name]);
            test.env("ORIENTSTREAM_CHAOS_FAULTS", faults.to_string());
            process::run(test.env("ORIENTSTREAM_CHAOS_SEED", self.seed.to_string()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_and_a_misused_one_is_refused() {
        assert_eq!(
            Chaos::parse(&["--seed", "7"]).unwrap(),
            Chaos { tests: vec![(TESTS[0].1, 200), (TESTS[1].1, 100)], seed: 7 }
        );
        assert_eq!(Chaos::parse(&["--workers", "--faults", "9"]).unwrap().tests, [(TESTS[1].1, 9)]);
        for words in [&["--faults", "0"][..], &["--seed"], &["--seed", "x"], &["200"]] {
            assert!(Chaos::parse(words).is_err(), "{words:?}");
        }
    }

    /// A filter that matches no test passes.
    #[test]
    fn the_tests_that_it_names_exist() {
        let files = [
            include_str!("../../tests/end_to_end/chaos.rs"),
            include_str!("../../tests/end_to_end/chaos/workers.rs"),
        ];
        for ((_, test, _), file) in TESTS.iter().zip(files) {
            assert!(file.contains(&format!("fn {}()", test.rsplit("::").next().unwrap())));
        }
    }
}
