//! A block on its way, with its place in the order of the input and its age.

use std::time::Instant;

use arrow::array::RecordBatch;

/// A position in the one sequence in which all spouts cut their blocks. Whatever is made from a block
/// keeps its position, so sorting by it restores the order of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    pub block: u64,
    /// Where a slice starts within the block, as a share of `u32::MAX`.
    pub part: u32,
}

impl Order {
    /// The first position after this one.
    pub fn next(self) -> Self {
        Self { part: self.part + 1, ..self }
    }
}

/// The input records behind a block: how many, and when they became available.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Age {
    pub oldest: Instant,
    pub newest: Instant,
    pub records: f64,
}

impl Age {
    pub fn merge(self, other: Option<Age>) -> Age {
        other.map_or(self, |other| Age {
            oldest: self.oldest.min(other.oldest),
            newest: self.newest.max(other.newest),
            records: self.records + other.records,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub order: Order,
    /// The positions from `order` on that its slices may take.
    pub span: u32,
    pub age: Age,
}

impl Stamp {
    pub const WHOLE: u32 = u32::MAX - 1;

    /// The last position that anything made from it can have.
    pub fn end(&self) -> Order {
        Order { part: self.order.part + self.span.saturating_sub(1), ..self.order }
    }

    /// Splits it where `rows` of `of` rows lie before the cut.
    pub fn split(self, rows: usize, of: usize) -> (Stamp, Stamp) {
        let share = rows as f64 / of as f64;
        let span = (f64::from(self.span) * share) as u32;
        let Age { oldest, newest, records } = self.age;
        let middle = oldest + newest.saturating_duration_since(oldest).mul_f64(share);
        let rest = Stamp {
            order: Order { part: self.order.part + span, ..self.order },
            span: self.span - span,
            age: Age { oldest: middle, newest, records: records * (1.0 - share) },
        };
        (
            Stamp { order: self.order, span, age: Age { oldest, newest: middle, records: records * share } },
            rest,
        )
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub batch: RecordBatch,
    pub stamp: Stamp,
    /// The consumer's input that it is for.
    pub input: usize,
    /// Pieces of a block share its buffers, so each counts its share of them.
    pub bytes: usize,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    /// Removes the first `rows` rows, which must not be all of them.
    pub fn split_off_front(&mut self, rows: usize) -> Block {
        let (all, bytes) = (self.rows(), self.bytes * rows / self.rows());
        let (stamp, rest) = self.stamp.split(rows, all);
        let front = Block { batch: self.batch.slice(0, rows), stamp, input: self.input, bytes };
        *self = Block {
            batch: self.batch.slice(rows, all - rows),
            stamp: rest,
            input: self.input,
            bytes: self.bytes - bytes,
        };
        front
    }
}
