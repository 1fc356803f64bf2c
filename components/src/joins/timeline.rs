//! Slots in the order of their times. Most come in that order, and only the others pay for a heap.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

#[derive(Default)]
pub struct Timeline {
    in_order: VecDeque<(i64, u32)>,
    overtaken: BinaryHeap<Reverse<(i64, u32)>>,
}

impl Timeline {
    #[inline]
    pub fn push(&mut self, time: i64, slot: u32) {
        match self.in_order.back() {
            Some(last) if *last > (time, slot) => self.overtaken.push(Reverse((time, slot))),
            _ => self.in_order.push_back((time, slot)),
        }
    }

    /// Takes the earliest slot if its time is before `time`.
    #[inline]
    pub fn pop_before(&mut self, time: i64) -> Option<u32> {
        // Whatever has been overtaken is earlier than the last in order, so that one is the last to go.
        let first = self.in_order.front()?;
        match self.overtaken.peek() {
            Some(Reverse(other)) if other < first => {
                (other.0 < time).then(|| self.overtaken.pop())?.map(|Reverse((_, slot))| slot)
            }
            _ => (first.0 < time).then(|| self.in_order.pop_front())?.map(|(_, slot)| slot),
        }
    }

    pub fn bytes(&self) -> usize {
        (self.in_order.capacity() + self.overtaken.capacity()) * size_of::<(i64, u32)>()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn slots_leave_as_from_a_sorted_set() {
        let (mut timeline, mut sorted) = (Timeline::default(), BTreeSet::new());
        for slot in 0..2_000u32 {
            let time = i64::from(slot / 3 + slot * 7_919 % 23);
            timeline.push(time, slot);
            sorted.insert((time, slot));
            let before = i64::from(slot / 3 + slot % 101 / 100 * 30);
            let later = sorted.split_off(&(before, 0));
            let expected = std::mem::replace(&mut sorted, later).into_iter().map(|(_, slot)| slot);
            assert_eq!(
                Vec::from_iter(std::iter::from_fn(|| timeline.pop_before(before))),
                Vec::from_iter(expected)
            );
        }
    }
}
