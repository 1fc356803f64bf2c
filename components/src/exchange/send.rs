//! Writes a shard's rows and its time to the repartition topic. Nothing can be read before the commit, so it gathers
//! until the barrier, and a transaction is open only for a moment.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use orientstream_runtime::{Bolt, Changes, Failure, Keys, Output, Shard, hash_key, key_group};

use super::wire::{self, Content, Header, Standing, to_wall_clock};
use super::{Exchange, Stirred, joined_by_input};
use crate::dead_letters::DeadLetters;
use crate::shape::{block_of, placeholder, retractions};
use crate::sinks::OwnOutlet;
use crate::time::wall_clock;

const MOST_GATHERED_BYTES: usize = 4 << 20;
const ROWS_PER_MESSAGE: usize = 16_384;
/// A larger message is halved, unless it is one row.
const USUAL_MESSAGE_BYTES: usize = 900 << 10;
/// For how long an idle shard says so again after its receiver was last stirred.
const HEARTBEATS_FOR: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Sender {
    exchange: Arc<Exchange>,
    outlet: OwnOutlet,
    groups: usize,
    stirred: Stirred,
    dead_letters: DeadLetters,
    gathered: Vec<(usize, RecordBatch)>,
    gathered_bytes: usize,
    /// Of the records behind the gathered rows, and behind the unsent watermark.
    available: [Option<(Instant, Instant)>; 2],
    /// The watermark and whether it is idle, as last seen in this run.
    time: Option<(i64, bool)>,
    owes_time: bool,
    /// A start's first checkpoint must count without a transaction, or recovery could not tell whether it does.
    is_past_first_checkpoint: bool,
}

fn widen(span: &mut Option<(Instant, Instant)>, more: Option<(Instant, Instant)>) {
    *span = span.iter().copied().chain(more).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
}

fn header(available: Option<(Instant, Instant)>, content: Content) -> Header {
    let (oldest, newest) = available.unwrap_or((Instant::now(), Instant::now()));
    Header { available: (to_wall_clock(oldest), to_wall_clock(newest)), content }
}

impl Sender {
    pub fn new(
        exchange: Arc<Exchange>,
        outlet: OwnOutlet,
        groups: usize,
        stirred: Stirred,
        dead_letters: DeadLetters,
    ) -> Self {
        let (gathered, gathered_bytes, available, time, owes_time) = Default::default();
        Self {
            exchange,
            outlet,
            groups,
            stirred,
            dead_letters,
            gathered,
            gathered_bytes,
            available,
            time,
            owes_time,
            is_past_first_checkpoint: false,
        }
    }

    fn note_time(&mut self, out: &Output) {
        let time = self.exchange.grace.map(|_| (out.event_time(), out.origins_are_idle()));
        self.owes_time |= std::mem::replace(&mut self.time, time) != time;
    }

    fn send_gathered(&mut self, out: &mut Output) -> Result<(), Failure> {
        let (shards, available) = (self.exchange.shard.of, self.available[0].take());
        let owners =
            Vec::from_iter((0..self.groups).map(|group| Shard::of_group(group, self.groups, shards).number));
        self.gathered_bytes = 0;
        for joined in joined_by_input(std::mem::take(&mut self.gathered)) {
            let (input, batch) = joined?;
            let (all, mut chosen) = (0..batch.num_rows() as u32, vec![Vec::new(); shards as usize]);
            match self.exchange.lanes[input].key.as_ref().map(|columns| Keys::of(&batch, columns)) {
                Some(keys) => all.for_each(|row| {
                    chosen[owners[key_group(hash_key(keys.get(row as usize)), self.groups)] as usize]
                        .push(row)
                }),
                None => chosen[0].extend(all),
            }
            let header = header(available, Content::Rows { input: input as u32 });
            for (shard, rows) in (0..).zip(chosen).filter(|(_, rows)| !rows.is_empty()) {
                self.send_rows((shard, input), header, &batch, &rows, out)?;
            }
            self.exchange
                .draining
                .iter()
                .for_each(|round| _ = round.rows_sent.fetch_add(batch.num_rows() as u64, Ordering::Relaxed));
        }
        Ok(())
    }

    fn send_rows(
        &self,
        to @ (shard, input): (u32, usize),
        header: Header,
        batch: &RecordBatch,
        rows: &[u32],
        out: &mut Output,
    ) -> Result<(), Failure> {
        if rows.len() <= ROWS_PER_MESSAGE {
            let piece = take_record_batch(batch, &UInt32Array::from(rows.to_vec()))?;
            let message = wire::write(header, Some(&piece))?;
            if message.len() <= USUAL_MESSAGE_BYTES || rows.len() == 1 {
                let Err(why) = self.outlet.send(shard, &message)? else { return Ok(()) };
                let faults = Vec::from_iter((0..rows.len()).map(|row| (row, why.clone())));
                return self.dead_letters.report(&self.exchange.lanes[input].shape, &piece, &faults, out);
            }
        }
        // A retraction stays with the row that replaces it, or a sink would show the key as gone in between.
        let half = rows.len() / 2;
        let parts_a_pair =
            rows.len() > 2 && retractions(batch).is_some_and(|it| it.value(rows[half - 1] as usize));
        let (front, back) = rows.split_at(half + usize::from(parts_a_pair));
        [front, back].into_iter().try_for_each(|rows| self.send_rows(to, header, batch, rows, out))
    }
}

impl Bolt for Sender {
    fn process(&mut self, input: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let (rows, crosses) = (batch.num_rows(), &self.exchange.lanes[input].columns);
        let columns = batch.columns().iter().zip(crosses);
        let pruned = block_of(
            columns.map(|(it, crosses)| if *crosses { it.clone() } else { placeholder(rows) }).collect(),
            rows,
        );
        self.gathered_bytes += pruned.get_array_memory_size();
        self.gathered.push((input, pruned));
        widen(&mut self.available[0], out.available());
        out.ask_for_checkpoint();
        if self.gathered_bytes >= MOST_GATHERED_BYTES { self.send_gathered(out) } else { Ok(()) }
    }

    fn watermark(&mut self, _: i64, out: &mut Output) -> Result<(), Failure> {
        widen(&mut self.available[1], out.available());
        self.tick(out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.note_time(out);
        let is_awaited = self.stirred.lock().is_some_and(|at| at.elapsed() < HEARTBEATS_FOR);
        self.owes_time |= out.origins_are_idle() && is_awaited;
        self.owes_time.then(|| out.ask_for_checkpoint());
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.note_time(out);
        if out.is_at_barrier() { self.send_gathered(out) } else { Ok(()) }
    }

    fn save(&mut self, _: &mut Changes) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.is_past_first_checkpoint, true) {
            return Ok(());
        }
        let Some((watermark, idle)) = self.time.filter(|_| std::mem::take(&mut self.owes_time)) else {
            return Ok(());
        };
        let (Shard { number: shard, of }, standing) =
            (self.exchange.shard, Standing { watermark, idle, said_at: wall_clock() });
        let message = wire::write(header(self.available[1].take(), Content::Time { shard, standing }), None)?;
        (0..of).try_for_each(|to| self.outlet.send(to, &message)?.map_err(Failure::lasting))
    }

    fn state_bytes(&self) -> usize {
        self.gathered_bytes
    }
}
