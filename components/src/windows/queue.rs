//! The panes of one key's sliding window. Each pane is merged at most twice and each result takes at most
//! two merges, however many panes the window has.
//!
//! Folds that can subtract keep the whole window in `back`. The others use two stacks: each of the first
//! `front` panes holds itself and the rest of those, and `back` holds the panes after them.

use std::collections::VecDeque;

use super::ledger::Role;
use super::slots::{Row, Slots};
use crate::aggregation::Step;

pub struct Queue {
    /// Each pane's start and slot, oldest first.
    panes: VecDeque<(i64, u32)>,
    front: usize,
    back: u32,
}

impl Queue {
    pub fn new(key: &[u8], slots: &mut Slots) -> Self {
        Self::restored(0, slots.take_for(key, Role::Queue { front: 0 }))
    }

    /// Its panes follow, oldest first.
    pub fn restored(front: usize, back: u32) -> Self {
        Self { panes: VecDeque::new(), front, back }
    }

    pub fn restore_pane(&mut self, start: i64, slot: u32) {
        self.panes.push_back((start, slot));
    }

    /// Whether it has got all its panes back.
    pub fn is_whole(&self) -> bool {
        self.panes.len() >= self.front.max(1)
    }

    /// Takes over a pane that is complete.
    pub fn push(&mut self, start: i64, slot: u32, slots: &mut Slots) {
        self.panes.push_back((start, slot));
        slots.recast(slot, Role::Queued { start });
        slots.merge(slot, self.back);
    }

    /// Drops the panes before `start`. If none is left it returns false, and must not be used again.
    pub fn keep_from(&mut self, start: i64, slots: &mut Slots) -> bool {
        while let Some(&(_, slot)) = self.panes.front().filter(|(at, _)| *at < start) {
            if self.front == 0 {
                let merge = |at: usize| Step::Merge { from: self.panes[at].1, into: self.panes[at - 1].1 };
                slots.stacked.extend((1..self.panes.len()).rev().map(merge).chain([Step::Clear(self.back)]));
                self.front = self.panes.len();
            }
            slots.running.push(Step::Subtract { part: slot, whole: self.back });
            slots.release(slot);
            self.panes.pop_front();
            self.front -= 1;
        }
        slots.recast(self.back, Role::Queue { front: self.front });
        if self.panes.is_empty() {
            slots.release(self.back);
        }
        !self.panes.is_empty()
    }

    /// Whether it has a pane at or after `start`.
    pub fn reaches(&self, start: i64) -> bool {
        self.panes.back().is_some_and(|(at, _)| *at >= start)
    }

    fn stack_into(&self, into: u32, slots: &mut Slots) {
        let oldest = (self.front > 0).then(|| self.panes[0].1);
        slots.stacked.extend(oldest.into_iter().chain([self.back]).map(|from| Step::Merge { from, into }));
    }

    /// Merges the whole window into a slot.
    pub fn merge_into(&self, into: u32, slots: &mut Slots) {
        self.stack_into(into, slots);
        slots.running.push(Step::Merge { from: self.back, into });
    }

    /// The window's result, to be read before the queue changes. It copies no set of distinct values.
    pub fn row<'a>(&self, key: &'a [u8], start: i64, end: i64, slots: &mut Slots) -> Row<'a> {
        let stacked = slots.take();
        self.stack_into(stacked, slots);
        slots.release(stacked);
        Row { key, start, end, stacked, running: self.back }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::aggregation::Layout;

    #[test]
    fn the_merges_for_each_slide_do_not_grow_with_the_window() {
        const SLIDES: i64 = 10_000;
        for panes in [2, 30, 3000] {
            let layout = Layout { key_columns: vec![], key_types: vec![], folds: vec![], retracts: false };
            let mut slots = Slots::new(Arc::new(layout), false);
            let mut queue = Queue::new(&[], &mut slots);
            for start in 0..SLIDES {
                queue.push(start, slots.take(), &mut slots);
                assert!(queue.keep_from(start + 1 - panes, &mut slots));
                queue.row(&[], 0, 0, &mut slots);
            }
            assert!(slots.stacked.len() <= 4 * SLIDES as usize && slots.running.len() <= 2 * SLIDES as usize);
        }
    }
}
