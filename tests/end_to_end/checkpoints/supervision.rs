//! Restarts after a failure, and two processes on one state.

use std::fs::OpenOptions;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::Signal;

use super::{KEYS, RUN, counting, following};
use crate::support::Running;

#[test]
fn a_panicking_executor_restarts_the_topology_from_its_checkpoint() {
    let scratch = counting(&[("format: lines", "format: lines, rate: 20000/s")]);
    (0..3).for_each(|_| scratch.add_keys(KEYS));
    let arguments = [&RUN[..], &["--report", "report.json"]].concat();
    let finished = scratch.spawn_with_fault(&arguments, "panic:block:6,panic:block:14").wait();
    finished.succeeds().says("a panic that").says("restarting from the last checkpoint in 250ms");
    assert_eq!(scratch.json("report.json")["restarts"].as_array().unwrap().len(), 2);
    scratch.assert_counted_once();
}

#[test]
fn a_loop_of_failures_is_given_up_and_can_be_resumed() {
    let scratch = counting(&[]);
    scratch.add_keys(100);
    let finished = scratch.spawn_with_fault(&RUN, "panic:block:1+").wait();
    finished.exits_with(1).says("in 4s").says("gave up after 5 restarts in a row. The last failure: `in`");
    scratch.resume(&[]).succeeds();
    scratch.assert_counted_once();
}

#[test]
fn a_signal_ends_the_wait_for_a_restart() {
    let scratch = counting(&[]);
    scratch.add_keys(100);
    let mut running = scratch.spawn_with_fault(&RUN, "panic:block:1+");
    running.wait_until("a long wait", |it| it.stderr().contains("in 2s"));
    running.signal(Signal::TERM);
    assert!(!running.wait().exits_with(1).stderr.contains("gave up"));
}

#[test]
fn what_cannot_be_read_again_is_not_restarted() {
    let scratch = counting(&[("path: in.txt", "path: '-'")]);
    let mut running = scratch.spawn_with_fault(&RUN, "panic:block:1");
    running.feed("a line\n");
    assert!(!running.wait().exits_with(1).stderr.contains("restarting"));
}

#[test]
fn a_second_process_is_refused_unless_it_takes_over() {
    let scratch = following(&[]);
    let mut first = scratch.spawn(&RUN);
    scratch.add_keys(100);
    scratch.await_counts(&mut first);
    scratch.resume(&[]).exits_with(1).says("another process is using the state in state").says("--take-over");

    let mut second = scratch.spawn(&[&RUN[..], &["--take-over"]].concat());
    second.wait_until("it has resumed", |it| it.stderr().contains("resumed from"));
    scratch.add_keys(200);
    first.wait().exits_with(1).says("fenced");
    scratch.await_counts(&mut second);
    scratch.resume(&[]).exits_with(1).says("another process is using");
    second.signal(Signal::TERM);
    second.wait().succeeds();
    scratch.assert_counted_once();
}

#[test]
fn a_process_that_is_replaced_while_it_starts_says_so_whatever_it_then_finds() {
    let scratch = counting(&[]);
    scratch.add_keys(100);
    scratch.resume(&[]).succeeds();
    let mut first = scratch.spawn_with_fault(&RUN, "pause:recovering:1");
    first.wait_until("it is paused", Running::is_paused);
    scratch.edit(&[("count(*)", "max(line)")]);
    scratch.resume(&["--take-over", "--drop-state", "counts"]).succeeds();
    first.signal(Signal::CONT);
    first.wait().exits_with(1).says("fenced");
}

#[test]
fn a_process_that_hangs_with_the_sidecars_database_locked_can_be_taken_over() {
    let scratch = counting(&[]);
    scratch.resume(&[]).succeeds();
    let database = OpenOptions::new().write(true).open(scratch.path("state/sidecar.db")).unwrap();
    fcntl_lock(&database, FlockOperation::LockExclusive).unwrap();
    scratch.add_keys(100);
    scratch.resume(&["--take-over"]).succeeds().says("its history is not being stored").says("locked");
    scratch.assert_counted_once();
}

#[test]
fn a_manifest_that_is_refused_fences_nobody() {
    let scratch = following(&[]);
    let mut running = scratch.spawn(&RUN);
    scratch.add_keys(100);
    scratch.await_counts(&mut running);
    scratch.edit(&[("count(*)", "max(line)")]);
    scratch.resume(&["--take-over"]).exits_with(2);
    scratch.add_keys(100);
    scratch.await_counts(&mut running);
}

#[test]
fn a_state_folder_removed_under_a_run_stops_it() {
    let scratch = following(&[]);
    let mut running = scratch.spawn(&RUN);
    scratch.add_keys(100);
    scratch.await_counts(&mut running);
    std::fs::rename(scratch.path("state"), scratch.path("gone")).unwrap();
    scratch.add_keys(100);
    running.wait().exits_with(1).says("has been removed while the topology ran");
}
