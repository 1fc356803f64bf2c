//! The groupings: which executor gets which rows of a block.

use arrow::array::{AsArray, UInt32Array};
use arrow::compute::{cast, take_record_batch};
use arrow::datatypes::{DataType, Int64Type};

use super::block::Block;
use crate::{Failure, Keys, Route, hash_key, key_group};

/// The executor that owns a key group. They are dealt in turn, so that a shard's run of them is spread too.
pub fn owner(group: usize, executors: usize) -> usize {
    group % executors
}

/// Divides `block` among `executors`. A piece for `None` goes to whichever of them is free first.
pub fn route(
    block: Block,
    route: &Route,
    executors: usize,
    groups: usize,
) -> Result<Vec<(Option<usize>, Block)>, Failure> {
    let rows = 0..block.rows();
    let mut chosen = vec![Vec::new(); executors];
    match route {
        Route::Shuffle => return Ok(vec![(None, block)]),
        Route::All => return Ok((0..executors).map(|executor| (Some(executor), block.clone())).collect()),
        Route::Global => return Ok(vec![(Some(0), block)]),
        _ if executors == 1 => return Ok(vec![(Some(0), block)]),
        Route::Fields(columns) => {
            let keys = Keys::of(&block.batch, columns);
            let owners: Vec<usize> = (0..groups).map(|group| owner(group, executors)).collect();
            rows.for_each(|row| chosen[owners[key_group(hash_key(keys.get(row)), groups)]].push(row as u32));
        }
        Route::PartialKey(columns) => {
            let keys = Keys::of(&block.batch, columns);
            for row in rows {
                let hash = hash_key(keys.get(row));
                let first = key_group(hash, executors);
                let second = (first + 1 + hash as u32 as usize % (executors - 1)) % executors;
                let lighter = if chosen[second].len() < chosen[first].len() { second } else { first };
                chosen[lighter].push(row as u32);
            }
        }
        Route::Direct(column) => {
            let numbers = cast(block.batch.column(*column), &DataType::Int64)?;
            for (row, number) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
                chosen[number.unwrap_or(0).rem_euclid(executors as i64) as usize].push(row as u32);
            }
        }
    }
    let pieces = chosen.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    pieces.map(|(executor, rows)| Ok((Some(executor), piece(&block, rows)?))).collect()
}

fn piece(block: &Block, rows: Vec<u32>) -> Result<Block, Failure> {
    let share = rows.len() as f64 / block.rows() as f64;
    let mut piece = block.clone();
    if rows.len() < block.rows() {
        piece.batch = take_record_batch(&block.batch, &UInt32Array::from(rows))?;
        piece.bytes = (block.bytes as f64 * share) as usize;
        piece.stamp.age.records *= share;
    }
    Ok(piece)
}

/// One consumer of an operator's stream, as it stood when the work began.
#[derive(Clone)]
pub struct Target {
    pub node: usize,
    pub input: usize,
    pub stream: usize,
    pub route: Route,
    pub executors: usize,
}

/// A piece of output, ready to be queued.
pub struct Parcel {
    pub node: usize,
    pub executor: Option<usize>,
    /// How many executors it was divided among. If that has changed since, it is divided again.
    pub among: usize,
    pub block: Block,
}

/// Divides `block` for every consumer of `stream`.
pub fn address(
    block: &Block,
    stream: usize,
    targets: &[Target],
    groups: usize,
    parcels: &mut Vec<Parcel>,
) -> Result<(), Failure> {
    for target in targets.iter().filter(|target| target.stream == stream) {
        let pieces =
            route(Block { input: target.input, ..block.clone() }, &target.route, target.executors, groups)?;
        let parcel =
            |(executor, block)| Parcel { node: target.node, executor, among: target.executors, block };
        parcels.extend(pieces.into_iter().map(parcel));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Instant;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};

    use super::super::block::{Age, Order, Stamp};
    use super::*;

    /// The values that each of four executors gets.
    fn spread(values: Vec<i64>, grouping: Route) -> Vec<Vec<i64>> {
        let batch =
            RecordBatch::try_from_iter([("", Arc::new(Int64Array::from(values)) as ArrayRef)]).unwrap();
        let age = Age { oldest: Instant::now(), newest: Instant::now(), records: 1.0 };
        let block =
            Block { batch, stamp: Stamp { order: Order::default(), span: 0, age }, input: 0, bytes: 0 };
        let mut got = vec![Vec::new(); 4];
        for (executor, piece) in route(block, &grouping, 4, 128).unwrap() {
            got[executor.unwrap()] = piece.batch.column(0).as_primitive::<Int64Type>().values().to_vec();
        }
        got
    }

    #[test]
    fn fields_keeps_a_key_on_one_executor_and_uses_them_all() {
        let got = spread((0..1000).map(|row| row % 100).collect(), Route::Fields(vec![0]));
        assert!((0..100).all(|key| got.iter().filter(|values| values.contains(&key)).count() == 1));
        assert!(got.iter().all(|values| values.len() > 100));
    }

    #[test]
    fn partial_key_halves_a_hot_key() {
        let mut sizes: Vec<usize> =
            spread(vec![7; 100], Route::PartialKey(vec![0])).iter().map(Vec::len).collect();
        sizes.sort();
        assert_eq!(sizes, [0, 0, 50, 50]);
    }

    #[test]
    fn direct_all_and_global_go_where_they_say() {
        assert_eq!(spread(vec![1, 6, -1, 5], Route::Direct(0)), [vec![], vec![1, 5], vec![6], vec![-1]]);
        assert_eq!(spread(vec![1], Route::All), [[1]; 4]);
        assert_eq!(spread(vec![1, 2], Route::Global), [vec![1, 2], vec![], vec![], vec![]]);
    }
}
