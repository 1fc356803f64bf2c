//! Tests one bolt with no topology, on a clock of the test's own.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use arrow::array::{AsArray, RecordBatch};
use orientstream_runtime::{Changes, Ending, Failure, Keys, MakeBolt, Output, Saved, hash_key, key_group};

use super::bolt::Shared;
use super::fields::{Reading, block_of_records, shape_of};
use super::keyed::Keying;
use super::record::to_micros;
use super::setup::Maker;
use super::{BlockBolt, Bolt, Error, KeyedBolt, Record, Result, block_bolt, bolt, keyed};
use crate::dead_letters::{DeadLetters, ERRORS};
use crate::shape::FIRST_FIELD;
use crate::time::micros;

const GROUPS: usize = 128;
/// Among the fields of a dead letter.
const REASON: usize = FIRST_FIELD + 2;

/// Runs one bolt in a test. Its methods panic where a topology would fail.
pub struct Harness<In, Out> {
    make: MakeBolt,
    /// `None` for a bolt whose records go to any executor.
    key: Option<Vec<usize>>,
    executors: Vec<Box<dyn orientstream_runtime::Bolt>>,
    saved: Saved,
    clock: Arc<AtomicI64>,
    watermark: i64,
    steps: usize,
    /// Whether each step is followed by a rescale or a restart.
    is_shaken: bool,
    /// All that it has emitted, and how many of those blocks have been taken.
    emitted: Vec<RecordBatch>,
    taken: usize,
    dead_letters: Vec<String>,
    record: PhantomData<fn(In) -> Out>,
}

impl<In: Record, Out: Record> Harness<In, Out> {
    /// `keys` are the bolt's own keys in YAML, such as `gap: 30m`.
    pub fn bolt<B: Bolt<In = In, Out = Out>>(keys: &str) -> Result<Self> {
        let shared = Arc::new(shared(Maker::alone(keys, B::new)?.0));
        Ok(Self::new(
            Box::new(move || Box::new(bolt::Executor::<B> { shared: shared.clone(), bolt: None })),
            None,
            Arc::default(),
        ))
    }

    /// Like [`bolt`](Self::bolt). `In` must have the fields of the key.
    pub fn keyed_bolt<B: KeyedBolt<In = In, Out = Out>>(keys: &str) -> Result<Self> {
        let (shared, clock) = (shared(Maker::alone(keys, B::new)?.0), Arc::<AtomicI64>::default());
        let column = |(name, _)| {
            shared
                .input
                .find(name)
                .ok_or_else(|| Error::new(format!("`In` lacks `{name}`, a field of the key")))
        };
        let (key, time) =
            (B::Key::fields().into_iter().map(column).collect::<Result<Vec<_>>>()?, clock.clone());
        let keying = Arc::new(Keying::<B> {
            shared,
            key: key.clone(),
            groups: GROUPS,
            tracks: true,
            has_event_time: true,
            clock: Box::new(move || time.load(Relaxed)),
        });
        Ok(Self::new(Box::new(move || Box::new(keyed::Executor::new(keying.clone()))), Some(key), clock))
    }

    /// Like [`bolt`](Self::bolt). `In` and `Out` are the fields of its input and its output.
    pub fn block_bolt<B: BlockBolt>(keys: &str) -> Result<Self> {
        let (maker, bolt) = Maker::alone(keys, B::new)?;
        let layout = block_bolt::Layout::new(&bolt, shape_of::<In>())?;
        if !layout.output.fields().eq(shape_of::<Out>().fields()) {
            return Err(Error::new(format!(
                "it emits {}",
                crate::facets::fields(&layout.output, layout.output.columns())
            )));
        }
        let shared = Arc::new((maker, layout, DeadLetters::emitted()));
        Ok(Self::new(
            Box::new(move || Box::new(block_bolt::Executor { shared: shared.clone(), bolt: None })),
            None,
            Arc::default(),
        ))
    }

    fn new(make: MakeBolt, key: Option<Vec<usize>>, clock: Arc<AtomicI64>) -> Self {
        let (executors, (saved, emitted, dead_letters, record)) = (vec![make()], Default::default());
        Self {
            make,
            key,
            executors,
            saved,
            clock,
            watermark: i64::MIN,
            steps: 0,
            is_shaken: false,
            emitted,
            taken: 0,
            dead_letters,
            record,
        }
    }

    /// Hands the bolt these records, which a bolt with no state gets as one block.
    pub fn send(&mut self, records: impl IntoIterator<Item = In>) {
        let block = block_of_records(Vec::from_iter(records));
        let rows = if self.key.is_some() || self.is_shaken { 1 } else { block.num_rows().max(1) };
        for part in (0..block.num_rows()).step_by(rows).map(|first| block.slice(first, rows)) {
            let group = self.key.as_ref().map(|key| key_group(hash_key(Keys::of(&part, key).get(0)), GROUPS));
            self.call(group.unwrap_or(self.steps) % self.executors.len(), |bolt, out| {
                bolt.process(0, &part, out)
            });
            self.step();
        }
    }

    /// Moves the clock on, and fires the timers that are then due.
    pub fn advance_clock(&mut self, by: Duration) {
        self.clock.fetch_add(micros(by), Relaxed);
        self.call_all(|bolt, out| bolt.tick(out));
        self.step();
    }

    /// Moves event time on, and fires the timers that are then due.
    pub fn advance_watermark(&mut self, to: SystemTime) {
        self.watermark = self.watermark.max(to_micros(to));
        self.call_all(|bolt, out| bolt.watermark(out.event_time(), out));
        self.step();
    }

    /// Ends the input, which fires every timer.
    pub fn finish(&mut self) {
        self.watermark = i64::MAX;
        self.call_all(|bolt, out| bolt.finish(Ending::InputEnded, out));
    }

    /// Redeploys the bolt with this many executors.
    pub fn rescale(&mut self, executors: usize) {
        let (before, after) = (self.executors.len(), executors.max(1));
        self.executors.resize_with(before.max(after), &self.make);
        for group in (0..GROUPS).filter(|group| group % before != group % after) {
            if let Some(state) = self.executors[group % before].take_group(group) {
                self.executors[group % after].put_group(group, state);
            }
        }
        self.executors.truncate(after);
    }

    /// Takes a checkpoint, and resumes it in new executors.
    pub fn restart(&mut self) {
        for executor in &mut self.executors {
            let mut changes = Changes::default();
            succeed(executor.save(&mut changes));
            self.saved.add(changes);
            *executor = (self.make)();
        }
        let count = self.executors.len();
        self.saved
            .groups()
            .for_each(|(group, entries)| succeed(self.executors[group % count].restore(group, &entries)));
    }

    /// What it has emitted since the last call.
    pub fn take(&mut self) -> Vec<Out> {
        let first = std::mem::replace(&mut self.taken, self.emitted.len());
        records_of(&self.emitted[first..])
    }

    /// The reasons of the dead letters so far.
    pub fn dead_letters(&self) -> &[String] {
        &self.dead_letters
    }

    /// Runs `script` twice, to the end of the input: undisturbed, and with a rescale or a restart from a checkpoint
    /// after every record. Returns what was emitted and not taken, or an error if the two runs differ in any result.
    pub fn check(self, script: impl Fn(&mut Self)) -> Result<Vec<Out>>
    where
        Out: Debug,
    {
        let run = |Self { make, key, clock, .. }, is_shaken| {
            clock.store(0, Relaxed);
            let mut harness = Self { is_shaken, ..Self::new(make, key, clock) };
            script(&mut harness);
            harness.finish();
            let letters = harness.dead_letters.iter().map(|reason| format!("a dead letter ({reason})"));
            let mut lines = Vec::from_iter(
                records_of::<Out>(&harness.emitted).iter().map(|record| format!("{record:?}")).chain(letters),
            );
            lines.sort();
            (harness.take(), lines, harness)
        };
        let (emitted, calm, harness) = run(self, false);
        let (_, shaken, _) = run(harness, true);
        let Some(at) = (0..calm.len().max(shaken.len())).find(|at| calm.get(*at) != shaken.get(*at)) else {
            return Ok(emitted);
        };
        let [calm, shaken] =
            [&calm, &shaken].map(|lines| lines.get(at).map_or("nothing more", String::as_str));
        Err(Error::new(format!(
            "undisturbed it gave {calm}, and through rescales and restarts {shaken}; keep all that its results depend on in its `State`, and let none depend on where blocks are cut"
        )))
    }

    fn step(&mut self) {
        self.steps += 1;
        match self.steps % 3 {
            _ if !self.is_shaken => {}
            0 => self.rescale(1 + self.steps * 7 % 5),
            1 => self.restart(),
            _ => {
                self.rescale(1 + self.steps * 3 % 4);
                self.restart();
            }
        }
    }

    fn call_all(&mut self, call: impl Fn(&mut dyn orientstream_runtime::Bolt, &mut Output) -> Called) {
        (0..self.executors.len()).for_each(|executor| self.call(executor, &call));
    }

    fn call(
        &mut self,
        executor: usize,
        call: impl Fn(&mut dyn orientstream_runtime::Bolt, &mut Output) -> Called,
    ) {
        let mut out = Output::at(self.watermark);
        succeed(call(&mut *self.executors[executor], &mut out));
        out.take().iter().for_each(|(stream, block)| self.receive(*stream, block));
    }

    fn receive(&mut self, stream: usize, block: &RecordBatch) {
        if stream == ERRORS {
            return self
                .dead_letters
                .extend(block.column(REASON).as_string_view().iter().flatten().map(str::to_owned));
        }
        self.emitted.push(block.clone());
    }
}

fn records_of<R: Record>(blocks: &[RecordBatch]) -> Vec<R> {
    let records = |block: &RecordBatch| {
        let rows = succeed(Reading::<R>::whole().rows(block));
        (0..block.num_rows()).map(move |row| succeed(rows.get(row).map_err(Error::into_failure)))
    };
    blocks.iter().flat_map(records).collect()
}

type Called = std::result::Result<(), Failure>;

fn shared<T, In: Record>(maker: Maker<T>) -> Shared<T, In> {
    Shared { maker, reading: Reading::whole(), input: shape_of::<In>(), dead_letters: DeadLetters::emitted() }
}

fn succeed<T>(outcome: std::result::Result<T, Failure>) -> T {
    outcome.unwrap_or_else(|failure| panic!("the topology would fail: {failure}"))
}
