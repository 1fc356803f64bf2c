//! Blocks that wait for an executor, sorted by their order. Equals stay as they came.

use std::collections::VecDeque;

use super::block::{Block, Order};

#[derive(Default)]
pub struct Queue {
    blocks: VecDeque<Block>,
    pub rows: usize,
    pub bytes: usize,
}

impl Queue {
    pub fn push(&mut self, block: Block) {
        self.rows += block.rows();
        self.bytes += block.bytes;
        let after = self.blocks.partition_point(|other| other.stamp.order <= block.stamp.order);
        self.blocks.insert(after, block);
    }

    pub fn head(&self) -> Option<Order> {
        self.blocks.front().map(|block| block.stamp.order)
    }

    /// Takes the first block, or its first `max_rows` rows.
    pub fn pop(&mut self, max_rows: usize) -> Option<Block> {
        let block = match self.blocks.front_mut()? {
            first if first.rows() > max_rows => first.split_off_front(max_rows),
            _ => self.blocks.pop_front()?,
        };
        self.rows -= block.rows();
        self.bytes -= block.bytes;
        Some(block)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter()
    }

    pub fn drain(&mut self) -> VecDeque<Block> {
        std::mem::take(self).blocks
    }
}
