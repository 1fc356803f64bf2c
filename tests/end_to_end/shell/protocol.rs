//! What a bolt's child is told, and what becomes of what it says.

use serde_json::{Value, json};

use super::{RUN, dead_letters, numbers_through, write_numbers, write_program};
use crate::support::{Scratch, counts, integers, json_lines, parse_rows, pipeline, sorted};

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn values_and_arguments_arrive_as_they_are_and_are_never_run() {
    let scratch = Scratch::new();
    let source = "class Program(Bolt):\n    def process(self, tup): self.emit([*tup.values, sys.argv[1]])";
    write_program(&scratch, "bolt", source);
    let text = "$(touch hacked); `touch hacked` \"\nend\n größe 🦀";
    let mut record = json!({
        "class": text, "big": i64::MAX, "ratio": 0.1, "at": "2026-01-02T03:04:05.000006Z",
        "tags": ["a", null], "point": {"x": 1}, "nothing": null,
    });
    scratch.write("in.jsonl", json_lines(&[record.clone()]));
    let fields = "class: string, big: int64, ratio: float64, at: timestamp, tags: [string], point: {x: int32}, \
                  nothing: bool";
    let bolt = format!(
        "last: {{type: shell, from: in, command: [python3, bolt.py, '$(touch hacked); *'], \
         fields: {{{fields}, argument: string}}}}"
    );
    scratch.manifest(&pipeline(fields, &bolt));
    scratch.run_with_python(&RUN).succeeds();
    record["argument"] = json!("$(touch hacked); *");
    assert_eq!(scratch.rows("out.jsonl"), [record]);
    assert!(!scratch.path("hacked").exists());
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn named_streams_lead_where_they_are_read_and_say_where_they_come_from() {
    let scratch = Scratch::new();
    let fork = "
class Program(Bolt):
    def process(self, tup):
        n = tup.values.n
        assert self.emit([n], stream=[None, 'odd'][n % 2], need_task_ids=True)[0] >= 1
        if n == 3:
            self.emit(['three', n], stream='errors')";
    let meet = "class Program(Bolt):\n    def process(self, tup): self.emit([tup.component, tup.stream, str(tup.values)])";
    write_program(&scratch, "fork", fork);
    write_program(&scratch, "meet", meet);
    write_numbers(&scratch, 4);
    scratch.manifest(&pipeline(
        "n: int64",
        "fork: {type: shell, from: in, command: [python3, fork.py], fields: {even: int64}, \
                streams: {odd: {odd: int64}, errors: {why: string, n: int64}}}, \
         last: {type: shell, from: [fork, fork.odd, fork.own_errors], command: [python3, meet.py], \
                fields: {from: string, stream: string, values: string}}",
    ));
    scratch.run_with_python(&RUN).succeeds();
    let expected = [
        ("default", "ForkDefaultTuple(even=0)"),
        ("default", "ForkDefaultTuple(even=2)"),
        ("errors", "ForkErrorsTuple(why='three', n=3)"),
        ("odd", "ForkOddTuple(odd=1)"),
        ("odd", "ForkOddTuple(odd=3)"),
    ];
    let expected =
        expected.map(|(stream, values)| json!({"from": "fork", "stream": stream, "values": values}));
    assert_eq!(sorted(scratch.rows("out.jsonl")), expected);
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_child_gets_its_configuration_and_its_logs_are_shown() {
    let source = "
class Program(Bolt):
    def process(self, tup):
        self.log('a warning', level='warn')
        self.log('a detail', level='debug')
        self.report_metric('seen', 1)
        print('on standard error', file=sys.stderr)
        self.emit([self.topology_name, self.component_name, self.task_id, self.storm_conf['app'], os.environ['COLOUR']])";
    let keys = "fields: {topology: string, id: string, task: int32, app: string, colour: string}, \
                env: {COLOUR: red}, config: {app: {size: 5, pin: '007', on: true, count: '5', hosts: [a, 0.5]}}";
    let scratch = numbers_through(source, keys, 1);
    let run =
        scratch.run_with_python(&RUN).succeeds().says("`last`: a warning").says("stderr: on standard error");
    assert!(!run.stderr.contains("a detail"));
    let mut row = scratch.rows("out.jsonl").remove(0);
    row["app"] = serde_json::from_str(row["app"].as_str().unwrap()).unwrap();
    let app = json!({"size": 5, "pin": "007", "on": true, "count": "5", "hosts": ["a", 0.5]});
    assert_eq!(row, json!({"topology": "test", "id": "last", "task": 1, "app": app, "colour": "red"}));
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_tuple_that_does_not_fit_is_a_dead_letter_with_the_place_of_its_record() {
    let source = "
class Program(Bolt):
    def process(self, tup):
        n = tup.values.n
        self.emit({1: ['one'], 2: [2, 2]}.get(n, [n]), stream='secret' if n == 3 else None)";
    let scratch = numbers_through(source, "fields: {n: int64}", 5);
    let letters = dead_letters(&scratch.run_with_python(&RUN).succeeds());
    assert_eq!(integers(&scratch.rows("out.jsonl"), "n"), [0, 4]);
    let causes = [(2, "field `n`"), (3, "its length is 2"), (4, "does not declare `secret`")];
    assert_eq!(letters.len(), causes.len());
    for (letter, (line, cause)) in letters.iter().zip(causes) {
        assert!(letter["reason"].as_str().unwrap().contains(cause), "{letter}");
        assert!(letter["place"].as_str().unwrap().ends_with(&format!("in.jsonl:{line}")), "{letter}");
    }
    assert_eq!(letters[0]["record"], r#"{"stream":"default","tuple":["one"]}"#);
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn each_key_stays_with_one_child_which_reports_on_a_last_tick() {
    let source = "
import collections
class Program(Bolt):
    counts = collections.Counter()
    def process(self, tup):
        self.counts[tup.values.key] += 1
    def process_tick(self, tup):
        for key, count in self.counts.items():
            self.emit([key, count, self.task_id])";
    let scratch = Scratch::new();
    write_program(&scratch, "bolt", source);
    scratch.write("in.jsonl", json_lines(&Vec::from_iter((0..2000).map(|n| json!({"key": n % 40})))));
    scratch.manifest(&pipeline(
        "key: int64",
        "last: {type: shell, from: in, command: [python3, bolt.py], grouping: {fields: [key]}, tick: 1h, \
                parallelism: {start: 3}, fields: {key: int64, count: int64, task: int64}}",
    ));
    scratch
        .spawn_with_python(&[&RUN[..], &["--state-dir", "state"]].concat(), Some("redeploy:3"))
        .wait()
        .succeeds();
    let rows = scratch.rows("out.jsonl");
    assert_eq!(
        (rows.len(), Vec::from_iter(counts(&rows, &["key"], "count").into_values())),
        (40, vec![50; 40])
    );
    assert_eq!(Vec::from_iter(counts(&rows, &["task"], "task").into_values()), [1, 2, 3]);
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn ticks_and_heartbeats_go_on_while_there_is_no_input() {
    let source = "
class Program(Bolt):
    def process_tick(self, tup):
        self.emit([os.getpid(), tup.values[0]])";
    let scratch = Scratch::new();
    write_program(&scratch, "bolt", source);
    scratch.manifest(
        "spouts: {in: {type: file, path: '-', format: lines}}\n\
         bolts: {ticking: {type: shell, from: in, command: [python3, bolt.py], tick: 50ms, timeout: 8s, \
                           fields: {pid: int32, seconds: float64}}}\n\
         sinks: {out: {type: file, from: ticking, path: '-'}}",
    );
    let mut run = scratch.spawn_with_python(&["run", "m.yaml"], None);
    run.wait_until("it has ticked", |run| run.stdout().lines().count() >= 3);
    let first: Value = serde_json::from_str(run.stdout().lines().next().unwrap()).unwrap();
    assert_eq!(first["seconds"], 0.05);
    let pid = rustix::process::Pid::from_raw(first["pid"].as_i64().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::STOP).unwrap();
    run.wait_until("another child ticks", |run| {
        run.stdout().lines().any(|line| parse_rows(line)[0] != first)
    });
    run.close_input();
    run.wait().succeeds().says("has not answered within the `timeout`");
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn event_time_passes_through_a_child_that_holds_records() {
    let source = "
class Program(BatchingBolt):
    def process_batch(self, key, tups):
        for tup in tups:
            self.emit([tup.values.at], anchors=[tup])";
    let scratch = Scratch::new();
    write_program(&scratch, "bolt", source);
    let record = |n: i32| json!({"at": format!("2026-01-01T00:{:02}:{:02}Z", n / 60, n % 60)});
    scratch.write("in.jsonl", json_lines(&Vec::from_iter((0..600).map(record))));
    scratch.manifest(
        "spouts: {in: {type: file, path: in.jsonl, format: json, fields: {at: timestamp}, event_time: {field: at}}}\n\
         bolts:\n  \
           held: {type: shell, from: in, command: [python3, bolt.py], tick: 10ms, fields: {at: timestamp}}\n  \
           minutes: {type: window, from: held, size: 1m, compute: {count: count(*)}}\n\
         sinks: {out: {type: file, from: minutes, path: out.jsonl}}",
    );
    scratch.run_with_python(&RUN).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "count"), [60; 10]);
}
