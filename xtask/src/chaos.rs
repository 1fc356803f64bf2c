//! `chaos`: the end-to-end test of faults, with a long schedule. The test starts its own broker, since it must
//! be able to kill it.

use std::num::NonZeroU32;
use std::time::SystemTime;

use crate::flags::take_number;
use crate::kafka::Distribution;
use crate::{Result, cargo, process, system};

const TEST: &str = "chaos::results_are_exact_under_a_schedule_of_faults";
const USUAL_FAULTS: u32 = 200;

#[derive(Debug, PartialEq)]
pub struct Chaos {
    faults: u32,
    seed: u64,
}

impl Chaos {
    pub fn parse(words: &[&str]) -> Result<Self> {
        let mut words = words.to_vec();
        let faults = take_number(&mut words, "--faults")?.map_or(USUAL_FAULTS, NonZeroU32::get);
        let fresh_seed = SystemTime::UNIX_EPOCH.elapsed()?.subsec_micros().into();
        let seed = take_number(&mut words, "--seed")?.unwrap_or(fresh_seed);
        match words.first() {
            Some(word) => Err(format!("`chaos` does not take `{word}`").into()),
            None => Ok(Self { faults, seed }),
        }
    }

    pub fn run(&self) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Err("`chaos` runs on Linux only, where it can fill a process's disk".into());
        }
        system::ensure(system::BUILD_TOOLS)?;
        Distribution::fetch()?;
        println!("{} faults from seed {}", self.faults, self.seed);
        let mut test = cargo::command(&["test", "--test", "end_to_end", "--"]);
        test.args(["--ignored", "--nocapture", "--exact", TEST]);
        test.env("ORIENTSTREAM_CHAOS_FAULTS", self.faults.to_string());
        process::run(test.env("ORIENTSTREAM_CHAOS_SEED", self.seed.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_and_a_misused_one_is_refused() {
        assert_eq!(Chaos::parse(&["--seed", "7"]).unwrap(), Chaos { faults: 200, seed: 7 });
        assert_eq!(Chaos::parse(&["--faults", "9"]).unwrap().faults, 9);
        for words in [&["--faults", "0"][..], &["--seed"], &["--seed", "x"], &["200"]] {
            assert!(Chaos::parse(words).is_err(), "{words:?}");
        }
    }

    /// A filter that matches no test passes.
    #[test]
    fn the_test_that_it_names_exists() {
        let name = TEST.strip_prefix("chaos::").unwrap();
        assert!(include_str!("../../tests/end_to_end/chaos.rs").contains(&format!("fn {name}()")));
    }
}
