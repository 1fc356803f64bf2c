//! Components written against the library, on the real engine.

#[path = "../../examples/sessions/src/sessions.rs"]
mod sessions;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, SystemTime};

use orientstream::arrow::array::{ArrayRef, AsArray, RecordBatch};
use orientstream::arrow::compute::kernels::numeric::mul;
use orientstream::arrow::datatypes::{DataType, Field, Int64Type, Schema};
use orientstream::{
    App, BlockBolt, Bolt, Component, Error, Harness, KeyedBolt, Next, Result, Setting, Setup, Sink, Spout,
    State, Topology, record,
};
use orientstream_components::{Options, load};
use orientstream_runtime::Ending;
use serde_json::json;

use crate::support::in_process::{force_redeploys, resume, start};
use crate::support::{Scratch, sorted, wait_until};

record! {
    struct Number { n: i64 }
    struct Bucket { bucket: i64 }
    struct Total { bucket: i64, total: i64 }
    struct Everything { text: String, bytes: Vec<u8>, flag: Option<bool>, ratio: f64, r#type: i32, at: SystemTime, tags: Vec<Option<String>> }
}

/// Counts up to `until`, a record each `every`.
struct Counter {
    next: i64,
    until: i64,
    every: Duration,
}

static COMMITTED: Mutex<i64> = Mutex::new(0);

impl Spout for Counter {
    type Position = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            next: 0,
            until: setup.get("until")?,
            every: setup.get::<Option<_>>("every")?.unwrap_or_default(),
        })
    }

    fn open(&mut self, from: Option<i64>) -> Result {
        self.next = from.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self) -> Result<Next> {
        if self.next == self.until {
            return Ok(Next::End);
        }
        std::thread::sleep(self.every);
        self.next += 1;
        Ok(Next::Record(json!({"n": self.next, "bucket": self.next % 50}).to_string().into()))
    }

    fn position(&self) -> i64 {
        self.next
    }

    fn commit(&mut self, position: i64) -> Result {
        let mut committed = COMMITTED.lock().unwrap();
        *committed = position.max(*committed);
        Ok(())
    }
}

/// Emits each bucket's sum a while after its first record.
struct Batcher(Duration);

impl KeyedBolt for Batcher {
    type Key = Bucket;
    type In = Number;
    type Out = Total;
    type State = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.get("after").map(Self)
    }

    fn process(&self, Number { n }: Number, state: &mut State<i64>, _: &mut Vec<Total>) -> Result {
        if state.get().is_none() {
            state.wake_after(self.0);
        }
        *state.or_default() += n;
        Ok(())
    }

    fn timer(&self, Bucket { bucket }: Bucket, state: &mut State<i64>, out: &mut Vec<Total>) -> Result {
        out.extend(state.take().map(|total| Total { bucket, total }));
        Ok(())
    }
}

static TABLE: Mutex<BTreeMap<i64, i64>> = Mutex::new(BTreeMap::new());

struct Table(Vec<(i64, Option<i64>)>);

impl Sink for Table {
    type In = Total;
    type Key = Bucket;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self(Vec::new()))
    }

    fn write(&mut self, Total { bucket, total }: Total) -> Result {
        self.0.push((bucket, Some(total)));
        Ok(())
    }

    fn delete(&mut self, Bucket { bucket }: Bucket) -> Result {
        self.0.push((bucket, None));
        Ok(())
    }

    fn flush(&mut self) -> Result {
        let mut table = TABLE.lock().unwrap();
        for (bucket, total) in self.0.drain(..) {
            match total {
                Some(total) => table.insert(bucket, total),
                None => table.remove(&bucket),
            };
        }
        Ok(())
    }
}

struct Picky;

impl Bolt for Picky {
    type In = Number;
    type Out = Number;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn process(&mut self, Number { n }: Number, out: &mut Vec<Number>) -> Result {
        out.push(Number { n });
        match n {
            2 => Err("x".parse::<i64>().unwrap_err().into()),
            3 => panic!("three"),
            -1 => Err(Error::outage("the service is down")),
            _ => Ok(()),
        }
    }
}

struct Square;

impl BlockBolt for Square {
    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn fields(&self, input: &Schema) -> Result<Schema> {
        input.field_with_name("n")?;
        Ok(Schema::new(vec![Field::new("n", DataType::Int64, true)]))
    }

    fn process(&mut self, block: &RecordBatch) -> Result<RecordBatch> {
        let n = block["n"].as_primitive::<Int64Type>();
        Ok(RecordBatch::try_from_iter([("n", Arc::new(mul(n, n)?) as ArrayRef)])?)
    }
}

struct Same;

impl Bolt for Same {
    type In = Everything;
    type Out = Everything;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn process(&mut self, record: Everything, out: &mut Vec<Everything>) -> Result {
        out.push(record);
        Ok(())
    }
}

fn scratch() -> Scratch {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let app =
            App::new().spout::<Counter>("counter").keyed_bolt::<Batcher>("batcher").sink::<Table>("table");
        app.bolt::<Picky>("picky")
            .bolt::<Same>("same")
            .bolt::<Configured>("configured")
            .block_bolt::<Square>("square")
            .keyed_bolt::<sessions::Sessions>("sessions");
    });
    Scratch::new()
}

fn counter(until: i64) -> Component {
    Component::new("counter").set("until", until).set("fields", json!({"n": "int32", "bucket": "int64"}))
}

fn file(from: &str, path: &str) -> Component {
    Component::new("file").from(from).set("path", path).set("format", "json")
}

fn reading(path: &str) -> Component {
    Component::new("file").set("path", path).set("format", "json")
}

#[test]
fn state_and_timers_move_with_redeploys_and_resume_from_checkpoints() {
    let (scratch, batcher) = (scratch(), Component::new("batcher").from("numbers").set("after", "150ms"));
    let topology = Topology::new("sums")
        .set("slo.latency", "200ms")
        .spout("numbers", counter(6000).set("every", "1ms"))
        .bolt("sums", batcher.set("parallelism.max", 8))
        .sink("out", file("sums", "out.jsonl"));
    let manifest = scratch.write("m.yaml", topology.manifest());
    for seed in 0..2 {
        let (before, topology) =
            (scratch.lines_so_far("out.jsonl").len(), resume(&manifest, &[], &scratch.path("state")));
        force_redeploys(&mut topology.handle(), 10, seed);
        wait_until("a timer fires", || scratch.lines_so_far("out.jsonl").len() > before || seed > 0);
        topology.handle().stop(Ending::Stopped);
        assert_eq!(topology.wait().failure, None);
    }
    assert_eq!(resume(&manifest, &[], &scratch.path("state")).wait().failure, None);

    let (rows, mut totals) = (scratch.rows("out.jsonl"), [0; 50]);
    rows.iter()
        .for_each(|row| totals[row["bucket"].as_u64().unwrap() as usize] += row["total"].as_i64().unwrap());
    assert_eq!(
        totals,
        std::array::from_fn(|bucket| (1..=6000).filter(|n| n % 50 == bucket as i64).sum::<i64>())
    );
    assert!(rows.len() > 50, "timers fired before the end");
    assert_eq!(*COMMITTED.lock().unwrap(), 6000);
}

#[test]
fn the_example_finds_the_sessions_that_a_session_window_does() {
    let scratch = scratch();
    let click = |number: u64| json!({"user": format!("u{}", number * number % 97), "at": 1_700_000_000 + number * 20});
    scratch.write("in.jsonl", String::from_iter((0..3000).map(|number| format!("{}\n", click(number)))));
    let query = "SELECT \"user\", count(*) AS clicks, max(at) AS ended \
                 FROM TABLE(SESSION(TABLE clicks PARTITION BY \"user\", DESCRIPTOR(at), INTERVAL '1210' SECOND)) \
                 GROUP BY \"user\", window_start, window_end";
    let topology = Topology::new("visits")
        .spout(
            "clicks",
            reading("in.jsonl")
                .fields::<sessions::Click>()
                .set("event_time.field", "at")
                .set("rate", "3000/s"),
        )
        .bolt("ours", Component::new("sessions").from("clicks").set("gap", "1210s"))
        .bolt("windows", Component::new("sql").set("query", query))
        .sink("a", file("ours", "a.jsonl"))
        .sink("b", file("windows", "b.jsonl"));
    let running = start(scratch.write("m.yaml", topology.manifest()), &[]);
    assert_eq!(running.wait().failure, None);
    assert!(scratch.rows("a.jsonl").len() > 500);
    assert_eq!(sorted(scratch.rows("a.jsonl")), sorted(scratch.rows("b.jsonl")));
}

#[test]
fn a_sink_gets_updates_and_deletes() {
    let (scratch, query) =
        (scratch(), "SELECT bucket, sum(n) AS total FROM numbers GROUP BY bucket HAVING sum(n) < 100");
    let topology = Topology::new("small")
        .set("slo.latency", "20ms")
        .spout("numbers", counter(100).set("every", "5ms"))
        .bolt("sums", Component::new("sql").set("query", query))
        .sink("out", Component::new("table").from("sums"));
    assert_eq!(start(scratch.write("m.yaml", topology.manifest()), &[]).wait().failure, None);
    assert_eq!(*TABLE.lock().unwrap(), BTreeMap::from_iter((1..25).map(|bucket| (bucket, 2 * bucket + 50))));
}

#[test]
fn an_error_or_a_panic_costs_the_record_and_an_outage_fails_the_run() {
    let run = |input: &str| {
        let scratch = scratch();
        scratch.write("in.jsonl", input);
        let topology = Topology::new("picky")
            .spout("numbers", reading("in.jsonl").fields::<Number>())
            .bolt("picky", Component::new("picky").from("numbers"))
            .bolt("square", Component::new("square").from("picky"))
            .sink("out", file("square", "out.jsonl"))
            .sink("errors", file("picky.errors", "errors.jsonl").from("square.errors"));
        (start(scratch.write("m.yaml", topology.manifest()), &[]).wait().failure, scratch)
    };
    let (failure, scratch) =
        run(&["1", "2", "3", "null", "4000000000", "5"].map(|n| format!("{{\"n\":{n}}}\n")).concat());
    assert_eq!((failure, scratch.rows("out.jsonl")), (None, vec![json!({"n": 1}), json!({"n": 25})]));
    let errors = scratch.read("errors.jsonl");
    for reason in ["in.jsonl:2", "invalid digit", "panicked: three", "`n` is null", "verflow"] {
        assert!(errors.contains(reason), "{reason} is not in {errors}");
    }
    assert_eq!(run("{\"n\":-1}\n").0.unwrap().to_string(), "`picky`: the service is down");
}

#[test]
fn every_type_passes_through_whole() {
    let scratch = scratch();
    let row = json!({"text": "é", "bytes": "YQ==", "flag": null, "ratio": 0.5, "type": -3, "at": "1969-12-31T23:59:59.500Z", "tags": ["a", null]});
    scratch.write("in.jsonl", format!("{row}\n"));
    let topology = Topology::new("same")
        .spout("rows", reading("in.jsonl").fields::<Everything>())
        .bolt("same", Component::new("same").from("rows"))
        .sink("before", file("rows", "before.jsonl"))
        .sink("after", file("same", "after.jsonl"));
    assert_eq!(start(scratch.write("m.yaml", topology.manifest()), &[]).wait().failure, None);
    assert_eq!(
        (scratch.rows("after.jsonl").len(), scratch.read("after.jsonl")),
        (1, scratch.read("before.jsonl"))
    );
}

#[test]
fn keys_and_fields_are_checked_with_the_manifest() {
    let scratch = scratch();
    let problems = |spout: Component, bolt: Component| {
        let topology = Topology::new("t")
            .spout("in", spout)
            .bolt("b", bolt.from("in"))
            .sink("out", Component::new("count").from("b"));
        load(&scratch.write("m.yaml", topology.manifest()), &Options::default()).err().unwrap().to_string()
    };
    let batcher = || Component::new("batcher").set("after", "1s");
    let configured = || Component::new("configured").set("weights.a", -2).set("optional", true);
    for (spout, bolt, message) in [
        (counter(1), configured().set("size", 3), r#"set up: {"a": -2} 3 0 true"#),
        (counter(1), configured().set("port", 1u64 << 32), "`port` cannot be `4294967296`"),
        (counter(1), Component::new("batcher"), "bolt `b` needs `after`"),
        (counter(1), batcher().set("after", 5), "`after` cannot be `5`"),
        (counter(1), batcher().set("aftre", "1s"), "Did you mean `after`?"),
        (counter(1), Component::new("batchr"), "Did you mean `batcher`?"),
        (counter(1).set("fields.n", "string"), batcher(), "reads `n` as int64, but it is string"),
        (counter(1).fields::<Number>(), batcher(), "reads `bucket`, which `in` does not emit"),
        (counter(1).fields::<Bucket>(), Component::new("square"), "cannot read its input"),
    ] {
        let said = problems(spout, bolt);
        assert!(said.contains(message), "{said}");
    }
}

/// It cannot be set up, so that its keys show in the error.
struct Configured;

fn or_default<T: Setting + Default>(setup: &mut Setup, key: &'static str) -> Result<T> {
    setup.get(key).map(Option::unwrap_or_default)
}

impl Bolt for Configured {
    type In = Number;
    type Out = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        let weights: BTreeMap<String, i32> = setup.get("weights")?;
        let (size, port): (usize, u32) = (or_default(setup, "size")?, or_default(setup, "port")?);
        Err(Error::outage(format!("{weights:?} {size} {port} {}", setup.get::<bool>("optional")?)))
    }

    fn process(&mut self, _: Number, _: &mut Vec<Number>) -> Result {
        unreachable!()
    }
}

/// It keeps its count where no checkpoint sees it.
struct Forgetful(Cell<i64>);

impl KeyedBolt for Forgetful {
    type Key = ();
    type In = Number;
    type Out = Number;
    type State = ();

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self(Cell::new(0)))
    }

    fn process(&self, _: Number, _: &mut State<()>, out: &mut Vec<Number>) -> Result {
        self.0.set(self.0.get() + 1);
        out.push(Number { n: self.0.get() });
        Ok(())
    }
}

#[test]
fn the_harness_finds_state_that_a_checkpoint_would_miss() {
    let numbers = || (1..=4).map(|n| Number { n });
    let error = Harness::keyed_bolt::<Forgetful>("").unwrap().check(|it| it.send(numbers())).unwrap_err();
    assert!(error.to_string().contains("keep all that its results depend on in its `State`"), "{error}");
    assert!(Harness::bolt::<Picky>("colour: red").err().unwrap().to_string().contains("has no key `colour`"));
    let taking = |it: &mut Harness<Number, Number>| {
        it.send(numbers());
        assert_eq!(it.take().len(), 4);
    };
    assert!(Harness::keyed_bolt::<Forgetful>("").unwrap().check(taking).is_err());
    let mut picky = Harness::bolt::<Picky>("").unwrap();
    picky.send(numbers());
    assert_eq!((picky.take().len(), picky.dead_letters().len()), (2, 2));
    let squares = Harness::<Number, Number>::block_bolt::<Square>("").unwrap().check(|it| it.send(numbers()));
    assert_eq!(squares.unwrap(), [1, 4, 9, 16].map(|n| Number { n }));
}

/// Emits a block's first record, under the name that `column` gives.
struct First(String);

impl BlockBolt for First {
    fn new(setup: &mut Setup) -> Result<Self> {
        setup.get("column").map(Self)
    }

    fn fields(&self, input: &Schema) -> Result<Schema> {
        Ok(input.clone())
    }

    fn process(&mut self, block: &RecordBatch) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter([(&self.0, block["n"].slice(0, 1))])?)
    }
}

#[test]
fn the_harness_finds_results_that_depend_on_where_blocks_are_cut() {
    let harness = Harness::<Number, Number>::block_bolt::<First>("column: n").unwrap();
    let error = harness.check(|it| it.send((1..=4).map(|n| Number { n }))).unwrap_err();
    assert!(error.to_string().contains("where blocks are cut"), "{error}");
}

#[test]
#[should_panic(expected = "must return the columns that `fields` declares")]
fn a_column_of_another_name_is_not_taken_for_the_declared_one() {
    Harness::<Number, Number>::block_bolt::<First>("column: m").unwrap().send([Number { n: 1 }]);
}

record! {
    struct Beat { at: SystemTime, is_last: bool }
}

/// Its timer always sets another, and a zero cancels it.
struct Pulse;

impl KeyedBolt for Pulse {
    type Key = ();
    type In = Number;
    type Out = Beat;
    type State = ();

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn process(&self, Number { n }: Number, state: &mut State<()>, _: &mut Vec<Beat>) -> Result {
        if n == 0 {
            state.cancel_timers()
        } else {
            state.wake_after(Duration::from_secs(5))
        }
        Ok(())
    }

    fn timer(&self, (): (), state: &mut State<()>, out: &mut Vec<Beat>) -> Result {
        out.push(Beat { at: state.now(), is_last: state.input_has_ended() });
        state.wake_after(Duration::from_secs(5));
        Ok(())
    }
}

#[test]
fn a_timer_knows_the_time_and_whether_it_is_the_last() {
    let beats = Harness::keyed_bolt::<Pulse>("").unwrap().check(|it| {
        it.send([Number { n: 1 }]);
        (0..3).for_each(|_| it.advance_clock(Duration::from_secs(3)));
    });
    let beat = |(second, is_last)| Beat { at: SystemTime::UNIX_EPOCH + Duration::from_secs(second), is_last };
    assert_eq!(beats.unwrap(), [(6, false), (9, true)].map(beat));
}

#[test]
fn a_cancelled_timer_fires_neither_when_due_nor_at_the_end() {
    let beats = Harness::keyed_bolt::<Pulse>("").unwrap().check(|it| {
        it.send([Number { n: 1 }, Number { n: 0 }]);
        it.advance_clock(Duration::from_secs(6));
    });
    assert_eq!(beats.unwrap(), []);
}

#[test]
fn a_record_with_a_null_key_is_itself_the_dead_letter() {
    let scratch = scratch();
    scratch.write("in.jsonl", "{\"n\":1,\"bucket\":7}\n{\"n\":2}\n");
    let topology = Topology::new("nulls")
        .spout("numbers", reading("in.jsonl").set("fields", json!({"n": "int64", "bucket": "int64"})))
        .bolt("sums", Component::new("batcher").from("numbers").set("after", "1h"))
        .sink("out", file("sums", "out.jsonl"))
        .sink("errors", file("sums.errors", "errors.jsonl"));
    assert_eq!(start(scratch.write("m.yaml", topology.manifest()), &[]).wait().failure, None);
    assert_eq!(scratch.rows("out.jsonl"), [json!({"bucket": 7, "total": 1})]);
    let letters = scratch.read("errors.jsonl");
    assert!(letters.contains("in.jsonl:2") && letters.contains("`bucket` is null"), "{letters}");
}

#[test]
fn an_input_is_added_to_one_that_was_set() {
    let topology = Topology::new("t").sink("out", Component::new("count").set("from", "a").from("b"));
    let manifest: serde_json::Value = serde_json::from_str(&topology.manifest()).unwrap();
    assert_eq!(manifest["sinks"]["out"]["from"], json!(["a", "b"]));
}
