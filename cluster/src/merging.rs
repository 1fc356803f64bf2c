//! Many samples as one.

use orientstream_spec::{ExecutorSample, OperatorSample, PartitionShare, Sample, SourceSample};

fn add_counts(total: &mut OperatorSample, other: &OperatorSample) {
    total.arrived.iter_mut().zip(&other.arrived).for_each(|(total, more)| *total += more);
    total.dead_letters += other.dead_letters;
    total.late_records += other.late_records;
    total.retries += other.retries;
}

/// Percentiles cannot be merged, so it takes the worst, which is never below the true one.
fn add_common(total: &mut Sample, other: &Sample) {
    let (latency, more) = (&mut total.latency, other.latency);
    (latency.p50_ms, latency.p99_ms, latency.max_ms) =
        (latency.p50_ms.max(more.p50_ms), latency.p99_ms.max(more.p99_ms), latency.max_ms.max(more.max_ms));
    total.redeployed |= other.redeployed;
    total.operators.iter_mut().zip(&other.operators).for_each(|(total, other)| add_counts(total, other));
}

/// Adds another shard's or another worker's sample of the same second.
pub fn add_beside(total: &mut Sample, other: Sample) {
    add_common(total, &other);
    let stored_bytes = total.checkpoints.stored_bytes + other.checkpoints.stored_bytes;
    total.checkpoints.add(&other.checkpoints);
    total.checkpoints.stored_bytes = stored_bytes;
    total.cores += other.cores;
    total.memory_bytes += other.memory_bytes;
    total.network_rate += other.network_rate;
    total.workers.extend(other.workers);
    total.sources.iter_mut().zip(&other.sources).for_each(|(total, other)| add_source(total, other));
    for (total, other) in total.operators.iter_mut().zip(other.operators) {
        total.queued_records += other.queued_records;
        total.queued_bytes += other.queued_bytes;
        total.executors.extend(other.executors);
    }
}

fn add_source(total: &mut SourceSample, other: &SourceSample) {
    let rate = total.rate + other.rate;
    let rescaled = |source: &SourceSample| {
        source.busiest_partition.map(|it| PartitionShare { share: it.share * source.rate / rate, ..it })
    };
    let candidates = [rescaled(total), rescaled(other)].into_iter().flatten().filter(|_| rate > 0.0);
    *total = SourceSample {
        operator: total.operator,
        rate,
        backlog: total.backlog + other.backlog,
        bulk: total.bulk || other.bulk,
        block_interval_ms: total.block_interval_ms.max(other.block_interval_ms),
        low_load: total.low_load && other.low_load,
        brokers: total.brokers.max(other.brokers),
        partitions: total.partitions + other.partitions,
        busiest_partition: candidates.max_by(|a, b| a.share.total_cmp(&b.share)),
    };
}

/// Takes in the counts of an `earlier` sample that came too late for its own second, so that totals lose nothing.
pub fn add_earlier(later: &mut Sample, earlier: &Sample) {
    add_common(later, earlier);
    let mut checkpoints = earlier.checkpoints;
    checkpoints.add(&later.checkpoints);
    (later.checkpoints, later.redeployed) = (checkpoints, true);
    for (later, earlier) in later.operators.iter_mut().zip(&earlier.operators) {
        let counts = ExecutorSample {
            records_in: earlier.total().records_in,
            records_out: earlier.total().records_out,
            ..Default::default()
        };
        later.executors.iter_mut().take(1).for_each(|executor| executor.add(&counts));
    }
}

/// Shares the work of a worker's shards out among the `count` executors that the worker is said to have.
pub fn fold_executors(operator: &mut OperatorSample, count: usize, period_seconds: f64) {
    let (mut folded, real) =
        (vec![ExecutorSample::default(); count], operator.executors.len().max(count) as f64);
    operator.executors.iter().enumerate().for_each(|(number, executor)| folded[number % count].add(executor));
    for executor in &mut folded {
        executor.blocked_seconds = (executor.blocked_seconds * count as f64 / real).min(period_seconds);
        executor.idle_seconds = (period_seconds - executor.busy_seconds - executor.blocked_seconds).max(0.0);
    }
    operator.executors = folded;
}
