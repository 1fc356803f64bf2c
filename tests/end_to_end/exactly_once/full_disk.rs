//! A full disk holds the stream back. A limit on the size of files stands in for one.

use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit, setrlimit};

use super::{AT_LEAST_ONCE, FAST, RECORDS, copying, whole_table};
use crate::support::{Running, Scratch};

/// More than any checkpoint or database of these tests takes.
const FILLED: usize = 8 << 20;

/// Runs until `file`, which has `FILLED` bytes, cannot grow, and then makes room.
fn run_short_of_room(scratch: &Scratch, arguments: &[&str], file: &str) {
    let (mut command, usual) = (scratch.command(arguments), getrlimit(Resource::Fsize));
    let short = Rlimit { current: Some(FILLED as u64 + 1001), ..usual };
    // SAFETY: the child makes one system call, and takes no lock.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Fsize, short)?)) };
    let mut running = Running::start(command);
    running.wait_until("it raises an alarm", |it| it.stderr().contains(&format!("{file} has no room")));
    running.wait_until("the last line is whole", |_| scratch.read(file).ends_with('\n'));
    prlimit(Some(running.pid()), Resource::Fsize, usual).unwrap();
    let said = running.wait().succeeds().says("answers again").stderr;
    assert!(said.matches("has no room").count() == 1 && !said.contains("restarting"), "{said}");
}

fn filler(first: &str) -> String {
    format!("{first}{}\n", " ".repeat(FILLED - first.len() - 1))
}

#[test]
fn a_file_sink_waits_for_room_and_loses_nothing() {
    let without_state = [&FAST[..2], &AT_LEAST_ONCE].concat();
    for arguments in [FAST.to_vec(), [&FAST[..], &AT_LEAST_ONCE].concat(), without_state] {
        let scratch = copying(", if_exists: append");
        scratch.write("out.csv", filler("n\n"));
        run_short_of_room(&scratch, &arguments, "out.csv");
        assert!(scratch.read("out.csv") == filler("n\n") + &whole_table()[2..], "{arguments:?}");
    }
}

#[test]
fn the_dead_letter_log_waits_for_room_and_loses_nothing() {
    const LOG: &str = "state/dead-letters.jsonl";
    let scratch = copying("");
    scratch.write("in.jsonl", scratch.read("in.jsonl") + &"bad\n".repeat(100));
    scratch.write(LOG, filler("{}"));
    run_short_of_room(&scratch, &FAST, LOG);
    let places = scratch.rows(LOG).into_iter().skip(1).map(|letter| letter["place"].clone());
    let mut lines: Vec<i64> =
        places.map(|place| place.as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, Vec::from_iter(RECORDS + 1..=RECORDS + 100));
}
