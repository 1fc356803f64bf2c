//! One watermark from those of all shards. It reads no clock and never moves back.
//!
//! A shard that is idle holds no other back. But one that has died looks the same, and records may be waiting for it.
//! So time passes an idle shard only once it has said again, after the others moved, that it is idle.

use serde::{Deserialize, Serialize};

use super::wire::Standing;

/// Checkpoints hold this, so its fields are fixed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Senders {
    all: Vec<Sender>,
    pub watermark: i64,
    /// A later one, which waits for the word of the idle shards.
    pending: Option<i64>,
    /// When one last ended the silence of all.
    woke: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sender {
    watermark: i64,
    idle: bool,
    has_confirmed: bool,
}

impl Senders {
    pub fn new(shards: u32) -> Self {
        let all = vec![Sender { watermark: i64::MIN, idle: false, has_confirmed: false }; shards as usize];
        Self { all, watermark: i64::MIN, pending: None, woke: None }
    }

    pub fn are_idle(&self) -> bool {
        self.pending.is_none() && self.all.iter().all(|sender| sender.idle)
    }

    /// Says whether idle shards should speak up, or `None` if there is no such shard. When a producer resumes, the
    /// shards that it has not reached get `grace` microseconds, as a spout's partitions do.
    pub fn hear(
        &mut self,
        shard: u32,
        Standing { watermark, idle, said_at }: Standing,
        grace: i64,
    ) -> Option<bool> {
        let were_idle = self.all.iter().all(|sender| sender.idle);
        let sender = self.all.get_mut(shard as usize)?;
        let is_news = sender.idle != idle || watermark > sender.watermark;
        if sender.idle && !idle {
            self.pending = None;
            self.woke = if were_idle { Some(said_at) } else { self.woke };
        }
        let has_confirmed = idle && self.woke.is_none_or(|woke| said_at >= woke + grace);
        *sender = Sender { watermark: watermark.max(sender.watermark), idle, has_confirmed };
        self.settle();
        Some(is_news || self.pending.is_some())
    }

    fn settle(&mut self) {
        let is_confirmed = self.all.iter().all(|sender| !sender.idle || sender.has_confirmed);
        let released = self.pending.take_if(|_| is_confirmed);
        let all = || self.all.iter().map(|sender| sender.watermark);
        self.watermark = all().min().into_iter().chain(released).fold(self.watermark, i64::max);
        let active = self.all.iter().filter(|sender| !sender.idle).map(|sender| sender.watermark);
        // Taking the fastest when all are idle makes the order in which they fell silent irrelevant.
        let next = active.min().or_else(|| all().max()).filter(|next| *next > self.watermark);
        if self.pending.is_none() && next.is_some() {
            self.pending = next;
            self.all.iter_mut().for_each(|sender| sender.has_confirmed = false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: bool = true;
    const BUSY: bool = false;

    /// The watermark after each message of a shard, a watermark and a state. They come a tick apart, and grace is 3.
    fn times<const N: usize>(senders: &mut Senders, messages: [(u32, i64, bool); N]) -> [i64; N] {
        let mut said_at = 0;
        messages.map(|(shard, watermark, idle)| {
            said_at += 1;
            senders.hear(shard, Standing { watermark, idle, said_at }, 3).unwrap();
            senders.watermark
        })
    }

    #[test]
    fn the_slowest_shard_sets_the_time() {
        let seen = times(&mut Senders::new(2), [(0, 50, BUSY), (1, 10, BUSY), (1, 70, BUSY), (0, 20, BUSY)]);
        assert_eq!(seen, [i64::MIN, 10, 50, 50]);
    }

    #[test]
    fn an_idle_shard_is_passed_only_while_it_answers() {
        let messages =
            [(0, 10, IDLE), (1, 20, BUSY), (0, 10, IDLE), (1, 30, BUSY), (1, 40, BUSY), (0, 25, BUSY)];
        assert_eq!(times(&mut Senders::new(2), messages), [i64::MIN, 10, 20, 20, 20, 25]);
    }

    #[test]
    fn when_all_are_idle_the_fastest_counts_and_after_that_each_gets_time_to_resume() {
        let mut senders = Senders::new(2);
        assert_eq!(
            times(&mut senders, [(1, 20, IDLE), (0, 10, IDLE), (0, 10, IDLE), (1, 20, IDLE)])[2..],
            [10, 20]
        );
        assert!(senders.are_idle());
        let resumed = [(1, 90, BUSY), (0, 10, IDLE), (0, 10, IDLE), (0, 10, IDLE)];
        assert_eq!(times(&mut senders, resumed), [20, 20, 20, 90]);
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored: Senders = postcard::from_bytes(&[2, 20, 1, 0, 40, 0, 0, 20, 1, 40, 0]).unwrap();
        assert_eq!(times(&mut stored.clone(), [(0, 10, IDLE)]), [20]);
        assert_eq!((stored.watermark, stored.pending), (10, Some(20)));
    }
}
