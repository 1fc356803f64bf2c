//! `shell` spouts.

use rustix::process::Signal;

use super::{RUN, write_program};
use crate::support::{Scratch, integers};

fn from_spout(source: &str) -> Scratch {
    let scratch = Scratch::new();
    write_program(&scratch, "spout", source);
    scratch.manifest(
        "spouts: {in: {type: shell, command: [python3, spout.py], fields: {n: int64}, timeout: 8s, \
                       streams: {tens: {n: int64}}}}\n\
         sinks: {out: {type: file, from: in, path: out.jsonl}, tens: {type: file, from: in.tens, path: tens.jsonl}}",
    );
    scratch
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_tuple_is_acked_once_it_is_in_the_output_and_a_clean_exit_ends_the_input() {
    let source = "
class Program(ReliableSpout):
    n = 0
    def next_tuple(self):
        if self.n < 300:
            self.emit([self.n], tup_id=f'id-{self.n}', need_task_ids=True)
            if self.n % 10 == 0:
                self.emit([self.n], tup_id=self.n, stream='tens')
            self.n += 1
        elif not self.unacked_tuples:
            sys.exit(0)
    def ack(self, tup_id):
        file = 'out.jsonl' if isinstance(tup_id, str) else 'tens.jsonl'
        assert '{\"n\":%d}' % self.unacked_tuples[tup_id][0][0] in open(file).read()
        super().ack(tup_id)";
    for flags in [&[][..], &["--state-dir", "state"]] {
        let scratch = from_spout(source);
        let run = scratch.run_with_python(&[&RUN[..], flags].concat()).succeeds();
        assert!(!run.stderr.contains("restarted"), "{}", run.stderr);
        assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), Vec::from_iter(0..300));
        assert_eq!(integers(&scratch.rows("tens.jsonl"), "n"), Vec::from_iter((0..300).step_by(10)));
    }
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_stop_deactivates_it_and_acks_all_that_it_has_emitted() {
    let source = "
class Program(Spout):
    n = 0
    def initialize(self, conf, context):
        self.acks = open('acks', 'w', buffering=1)
    def next_tuple(self):
        self.emit([self.n], tup_id=self.n)
        self.n += 1
    def ack(self, tup_id):
        print(tup_id, file=self.acks)
    def deactivate(self):
        open('emitted', 'w').write(str(self.n))";
    let scratch = from_spout(source);
    let mut run = scratch.spawn_with_python(&RUN, None);
    run.wait_until("it has emitted", |_| !scratch.lines_so_far("out.jsonl").is_empty());
    run.signal(Signal::INT);
    run.wait().succeeds();
    let emitted = Vec::from_iter(0..scratch.read("emitted").parse().unwrap());
    assert!(integers(&scratch.rows("out.jsonl"), "n") == emitted, "the output is not what it emitted");
    assert!(
        scratch.read("acks").lines().map(|id| id.parse::<i64>().unwrap()).eq(emitted),
        "not all were acked"
    );
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn one_that_crashes_hangs_or_prints_rubbish_is_restarted_and_keeps_what_it_emitted() {
    let source = "
class Program(Spout):
    def next_tuple(self):
        if once('crashed'):
            self.emit([1])
            raise OSError('the queue is gone')
        if once('hung'):
            self.emit([2])
            time.sleep(1000)
        if once('printed'):
            self.emit([3])
            os.write(1, b'rubbish\\n')
            time.sleep(1000)
        self.emit([4])
        sys.exit(0)";
    let scratch = from_spout(source);
    let run = scratch.run_with_python(&RUN).succeeds();
    run.says("OSError: the queue is gone; it is restarted").says("has not answered").says("wrote `rubbish`");
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), [1, 2, 3, 4]);
}
