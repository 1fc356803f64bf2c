//! Children that fail records, crash, hang or print rubbish. Each emits before it misbehaves, so a replay that
//! counted twice would show.

use super::{RUN, assert_only_dead_letter, dead_letters, numbers_through};
use crate::support::{Finished, Scratch, integers};

const RECORDS: i64 = 60;

/// `fault` is a statement that runs on the record 7, once or each time.
fn misbehaving(fault: &str, is_once: bool) -> (Scratch, Finished) {
    let condition = if is_once { "once('struck')" } else { "True" };
    let source = format!(
        "
class Program(Bolt):
    def process(self, tup):
        self.emit([tup.values.n])
        if tup.values.n == 7 and {condition}:
            {fault}"
    );
    let timeout = if fault.contains("sleep") { "8s" } else { "60s" };
    let scratch =
        numbers_through(&source, &format!("fields: {{n: int64}}, retries: 2, timeout: {timeout}"), RECORDS);
    let run = scratch.run_with_python(&RUN).succeeds();
    (scratch, run)
}

const FAULTS: [(&str, &str); 6] = [
    ("self.fail(tup)", "failed it"),
    ("raise ValueError('no sevens')", "exited with status 1, and last said: ValueError: no sevens"),
    ("sys.stderr.write('out of luck\\n'); os._exit(3)", "exited with status 3, and last said: out of luck"),
    ("os.kill(os.getpid(), signal.SIGKILL)", "was killed by signal 9"),
    ("os.write(1, b'debugging\\n')", "wrote `debugging`, which is no multi-lang message"),
    ("os.write(1, b'{\"msg\": \"' + b'x' * (17 << 20))", "larger than 16MiB"),
];

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_passing_fault_leaves_no_trace_in_the_results() {
    let hang = ("time.sleep(1000)", "has not answered within the `timeout` of 8s");
    for (fault, cause) in FAULTS.into_iter().chain([hang]) {
        let (scratch, run) = misbehaving(fault, true);
        assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), Vec::from_iter(0..RECORDS), "{fault}");
        assert!(scratch.path("struck").exists() && dead_letters(&run).is_empty(), "{}", run.stderr);
        if fault != FAULTS[0].0 {
            run.says(cause).says("it is restarted");
        }
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_record_that_always_causes_it_is_a_dead_letter() {
    for (fault, cause) in &FAULTS[..5] {
        let (scratch, run) = misbehaving(fault, false);
        let others = Vec::from_iter((0..RECORDS).filter(|n| *n != 7));
        assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), others, "{fault}");
        assert_only_dead_letter(&run, 7, cause);
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_record_that_spoils_a_batch_is_found_and_the_others_count_once() {
    for exits in ["True", "False"] {
        let source = format!(
            "
class Program(BatchingBolt):
    exit_on_exception = {exits}
    def process_batch(self, key, tups):
        self.emit([sum(tup.values.n for tup in tups)])
        assert all(tup.values.n != 7 for tup in tups), 'a seven'"
        );
        let scratch = numbers_through(&source, "fields: {sum: int64}, tick: 20ms", RECORDS);
        let run = scratch.run_with_python(&RUN).succeeds();
        assert_eq!(
            integers(&scratch.rows("out.jsonl"), "sum").iter().sum::<i64>(),
            (0..RECORDS).sum::<i64>() - 7
        );
        assert_only_dead_letter(&run, 7, "AssertionError: a seven");
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_crash_among_the_acks_of_a_batch_counts_nothing_twice_whatever_its_anchors() {
    for anchors in ["[]", "[tick]", "self.held"] {
        let source = format!(
            "
class Program(Bolt):
    auto_ack = False
    held = []
    def process(self, tup): self.held.append(tup)
    def process_tick(self, tick):
        if self.held:
            self.emit([len(self.held)], anchors={anchors})
        while self.held:
            self.ack(self.held.pop())
            if self.held and once('struck'):
                os._exit(1)"
        );
        let keys = "fields: {count: int64}, parallelism: 1, config: {topology.tick.tuple.freq.secs: 0.1}";
        let scratch = numbers_through(&source, keys, RECORDS);
        scratch.run_with_python(&RUN).succeeds().says("it is restarted");
        assert_eq!(integers(&scratch.rows("out.jsonl"), "count").iter().sum::<i64>(), RECORDS, "{anchors}");
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_record_that_is_never_acked_times_out() {
    let source = "
class Program(Bolt):
    auto_ack = False
    def process(self, tup):
        self.emit([tup.values.n])
        if tup.values.n != 7 or not once('forgot'):
            self.ack(tup)";
    let scratch = numbers_through(source, "fields: {n: int64}, timeout: 8s", RECORDS);
    scratch
        .run_with_python(&RUN)
        .succeeds()
        .says("has not acked or failed a record within the `timeout`")
        .says("needs a `tick`");
    let mut numbers = integers(&scratch.rows("out.jsonl"), "n");
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..RECORDS));
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_program_that_cannot_start_ends_the_run_before_any_output_is_touched() {
    for (source, cause) in [
        ("import no_such_module", "No module named 'no_such_module'"),
        (
            "class Program(Bolt):\n    def initialize(self, conf, context): conf['absent']",
            "KeyError: 'absent'",
        ),
        ("print('hello', flush=True); time.sleep(1000)", "wrote `hello`"),
    ] {
        let scratch = numbers_through(source, "fields: {n: int64}", RECORDS);
        scratch.write("out.jsonl", "precious\n");
        let run = scratch.run_with_python(&["run", "m.yaml", "--overwrite"]);
        run.exits_with(1).says("`last`: cannot start `python3`").says(cause);
        assert_eq!(scratch.read("out.jsonl"), "precious\n");
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_program_that_cannot_start_again_is_waited_for_and_blames_no_record() {
    let source = "
if os.path.exists('broken'):
    sys.exit('the database is down')
class Program(Bolt):
    def process(self, tup):
        if tup.values.n == 7 and once('struck'):
            once('broken')
            os._exit(1)
        self.emit([tup.values.n])";
    let scratch = numbers_through(source, "fields: {n: int64}, retries: 1", RECORDS);
    let mut run = scratch.spawn_with_python(&RUN, None);
    run.wait_until("it has tried often", |run| {
        run.stderr().matches("stderr: the database is down").count() > 3
    });
    std::fs::remove_file(scratch.path("broken")).unwrap();
    run.wait().succeeds().says("cannot be started again").says("answers again");
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), Vec::from_iter(0..RECORDS));
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_program_that_crashes_on_everything_ends_the_run() {
    let scratch =
        numbers_through("class Program(Bolt):\n    def process(self, tup): 1 / 0", "retries: 1", RECORDS);
    scratch
        .run_with_python(&RUN)
        .exits_with(1)
        .says("each of its first 10 records has failed")
        .says("ZeroDivision");
}
