//! Generators, and the pace of any spout.

use super::{assert_refused, copying, resume, resume_dropping};
use crate::support::Scratch;

#[test]
fn a_generator_goes_on_with_the_same_records_and_stays_ended() {
    let scratch = Scratch::new();
    let keys = |count| format!("type: generator, dataset: sentences, seed: 7, count: {count}");
    let whole = scratch.run_manifest(&copying(&keys(5000)), &[]).succeeds().stdout;
    let parts = [3000, 3000, 10, 5000].map(|count| resume(&scratch, &keys(count)).succeeds().stdout);
    assert_eq!(parts.each_ref().map(|part| part.lines().count()), [3000, 0, 0, 2000]);
    assert!(parts.concat() == whole);
}

#[test]
fn other_records_are_refused_until_the_state_is_dropped() {
    let (scratch, keys) = (Scratch::new(), |keys| format!("type: generator, count: 5, {keys}"));
    resume(&scratch, &keys("dataset: ids")).succeeds();
    for (other, facet) in
        [("dataset: logs", "dataset"), ("dataset: ids, seed: 1", "seed"), ("dataset: ids, keys: 3", "keys")]
    {
        assert_refused(resume(&scratch, &keys(other)), facet);
    }
    assert_eq!(resume_dropping(&scratch, &keys("dataset: logs")).succeeds().stdout.lines().count(), 5);
}

#[test]
fn a_schedule_goes_on_from_the_time_that_it_had_reached() {
    let scratch = Scratch::new();
    let count = |steps: &str| {
        let keys = format!("type: generator, dataset: ids, rate: [{steps}]");
        resume(&scratch, &keys).succeeds().stdout.lines().count()
    };
    assert_eq!(count("{for: 100ms, at: 300/s}"), 30);
    assert_eq!(count("{for: 100ms, at: 300/s}"), 0);
    assert_eq!(count("{for: 100ms, at: 300/s}, {for: 50ms, at: 100/s}"), 5);
    // What a faster past would have given is not made up for.
    assert_eq!(count("{for: 200ms, at: 10000/s}"), 500);
}
