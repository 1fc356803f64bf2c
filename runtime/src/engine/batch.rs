//! What the spouts have read for one job, and its division into blocks.

use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use super::block::Age;
use crate::{Failure, Position, SourceBlock, SourceNews};

/// An operator that is to be told, and what.
pub type News = (usize, SourceNews);

#[derive(Default)]
pub struct Batch {
    /// Each with its source.
    pieces: Vec<(usize, SourceBlock)>,
    news: Vec<(usize, News)>,
    pub records: usize,
    pub bytes: usize,
}

pub struct Dealt {
    pub news_before: Vec<News>,
    /// Each with its source.
    pub blocks: Vec<(usize, RecordBatch, Age)>,
    pub news_after: Vec<News>,
    pub positions: Vec<(usize, Position)>,
}

impl Batch {
    pub fn add(&mut self, source: usize, piece: SourceBlock) {
        self.records += piece.batch.num_rows();
        self.bytes += piece.bytes();
        self.pieces.push((source, piece));
    }

    pub fn add_news(&mut self, source: usize, news: impl Iterator<Item = News>) {
        self.news.extend(news.map(|news| (source, news)));
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.news.is_empty()
    }

    pub fn has(&self, source: usize) -> bool {
        self.pieces.iter().any(|(other, _)| *other == source)
            || self.news.iter().any(|(other, _)| *other == source)
    }

    pub fn records_of(&self, source: usize) -> usize {
        self.filled().filter(|(other, _)| *other == source).map(|(_, piece)| piece.batch.num_rows()).sum()
    }

    pub fn oldest_record(&self) -> Option<Instant> {
        self.filled().map(|(_, piece)| piece.available.0).min()
    }

    fn filled(&self) -> impl Iterator<Item = &(usize, SourceBlock)> {
        self.pieces.iter().filter(|(_, piece)| piece.batch.num_rows() > 0)
    }

    /// Makes about `blocks` blocks of even size, or for `None` one of each piece. Each is of one source.
    pub fn deal(self, blocks: Option<usize>) -> Result<Dealt, Failure> {
        let mut dealt = Vec::new();
        let mut sources: Vec<usize> = self.filled().map(|(source, _)| *source).collect();
        sources.sort();
        sources.dedup();
        for source in sources {
            let pieces: Vec<_> =
                self.filled().filter(|(other, _)| *other == source).map(|(_, it)| it).collect();
            let (records, mut start) = (self.records_of(source), 0);
            let sizes: Vec<usize> =
                match blocks.map(|blocks| (blocks * records).div_ceil(self.records).min(records)) {
                    Some(blocks) => (0..blocks).map(|block| (records + block) / blocks).collect(),
                    None => pieces.iter().map(|piece| piece.batch.num_rows()).collect(),
                };
            for size in sizes {
                let (batch, age) = cut(&pieces, start, size)?;
                dealt.push((source, batch, age));
                start += size;
            }
        }
        // A partition that falls silent must do so after its records, and one that wakes before them.
        let (mut news_before, mut news_after) = (Vec::new(), Vec::<News>::new());
        for (_, (listener, news)) in self.news {
            if let SourceNews::Partition { origin, idle: false } = news {
                news_after
                    .retain(|earlier| *earlier != (listener, SourceNews::Partition { origin, idle: true }));
                news_before.push((listener, news));
            } else {
                news_after.push((listener, news));
            }
        }
        let positions = self.pieces.into_iter().map(|(source, piece)| (source, piece.position)).collect();
        Ok(Dealt { news_before, blocks: dealt, news_after, positions })
    }
}

/// `rows` rows from `start` on, counting through all the pieces.
fn cut(pieces: &[&SourceBlock], mut start: usize, mut rows: usize) -> Result<(RecordBatch, Age), Failure> {
    let (mut parts, mut age) = (Vec::new(), None);
    for SourceBlock { batch, available: (oldest, newest), .. } in pieces {
        let taken = batch.num_rows().saturating_sub(start).min(rows);
        if taken > 0 {
            let at = |row: usize| {
                *oldest
                    + newest.saturating_duration_since(*oldest).mul_f64(row as f64 / batch.num_rows() as f64)
            };
            age =
                Some(Age { oldest: at(start), newest: at(start + taken), records: taken as f64 }.merge(age));
            parts.push(batch.slice(start, taken));
        }
        (start, rows) = (start.saturating_sub(batch.num_rows()), rows - taken);
    }
    let age = age.expect("a block has rows");
    Ok((if parts.len() == 1 { parts.remove(0) } else { concat_batches(parts[0].schema_ref(), &parts)? }, age))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, AsArray, Int64Array};
    use arrow::datatypes::Int64Type;

    use super::*;

    fn dealt(blocks: Option<usize>) -> Vec<(usize, Vec<i64>)> {
        let mut all = Batch::default();
        for (source, values) in [(0, 0..3), (1, 50..52), (0, 3..3), (0, 3..4), (0, 4..8)] {
            let batch = RecordBatch::try_from_iter([(
                "",
                Arc::new(Int64Array::from_iter_values(values)) as ArrayRef,
            )]);
            let (available, position) = ((Instant::now(), Instant::now()), Position::default());
            all.add(source, SourceBlock { batch: batch.unwrap(), available, position });
        }
        let values = |batch: RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().to_vec();
        all.deal(blocks)
            .unwrap()
            .blocks
            .into_iter()
            .map(|(source, batch, _)| (source, values(batch)))
            .collect()
    }

    #[test]
    fn blocks_are_even_and_keep_each_sources_order() {
        assert_eq!(
            dealt(Some(3)),
            [(0, vec![0, 1]), (0, vec![2, 3, 4]), (0, vec![5, 6, 7]), (1, vec![50, 51])]
        );
        assert_eq!(dealt(None), [(0, vec![0, 1, 2]), (0, vec![3]), (0, vec![4, 5, 6, 7]), (1, vec![50, 51])]);
        assert_eq!(dealt(Some(99)).len(), 10);
    }

    #[test]
    fn a_partition_wakes_before_the_records_and_falls_silent_after_them() {
        let news = |origin, idle| (7, SourceNews::Partition { origin: Some(origin), idle });
        let mut batch = Batch::default();
        batch.add_news(0, [news(0, true), news(0, false), news(1, false), news(1, true)].into_iter());
        let dealt = batch.deal(None).unwrap();
        assert_eq!(
            (dealt.news_before, dealt.news_after),
            (vec![news(0, false), news(1, false)], vec![news(1, true)])
        );
    }
}
