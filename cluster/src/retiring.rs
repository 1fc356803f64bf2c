//! The two ends of a run: drained into a savepoint, or removed with its state.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use orientstream_components::{Draining, Options, Sharing};
use orientstream_runtime::{Context, Failure, Savepoint, Shard, Topology};

use crate::control::{Channel, Report};
use crate::{Job, Run, Runs};

/// Workers report every second, so after this silence they have gone.
const SILENCE: Duration = Duration::from_millis(2500);
/// One that is still there then is fenced.
const LONGEST_WAIT_FOR_WORKERS: Duration = Duration::from_secs(30);
/// Each has its whole state in memory.
const SHARDS_AT_ONCE: usize = 4;

/// Stops the workers, finishes what is on its way between them, and leaves a savepoint that one process or other
/// workers can start from. It can be run again if it is interrupted.
pub fn drain(runs: &Arc<Runs>, job: &Job, name: &str, context: &Context) -> Result<Savepoint, Failure> {
    let run = latest(runs)?;
    runs.check_manifest(&run, job)?;
    // It may be all that an interrupted drain had got to.
    let taken = runs.root.savepoints()?.0.into_iter().find(|it| it.name == name);
    let savepoint = match taken.filter(|_| runs.is_closed_for(&run, name).unwrap_or(false)) {
        Some(taken) => taken,
        None if runs.ending(&run)?.is_some() => {
            return Err(Failure::refusal(format!("the workers' run on {} has ended", runs.root.location())));
        }
        None => {
            runs.root.check_savepoint_name(name)?;
            job.backbone.require(&run.topics, context)?;
            dismiss_workers(runs, &run, job, name)?;
            drain_round(runs, (&run, job), false, context)?;
            while drain_round(runs, (&run, job), true, context)? > 0 {}
            let shards =
                Vec::from_iter(Shard::all(run.partitions).map(|shard| runs.shard_store(&run, shard)));
            let (plan, _) = job.plan(run.first_shard(), Options::default())?;
            runs.root.gather_savepoint(name, &shards, &plan)?
        }
    };
    runs.end(&run, name)?;
    clear_away(runs, &run, job, context).map(|()| savepoint)
}

/// Stops the workers, and discards their state and their topics. Any manifest of their name will do.
pub fn remove(runs: &Runs, job: &Job, context: &Context) -> Result<(), Failure> {
    let run = latest(runs)?;
    if run.topology != job.name() {
        let (location, theirs, given) = (runs.root.location(), &run.topology, job.name());
        return Err(Failure::refusal(format!(
            "the workers on {location} run `{theirs}` and not `{given}`, so nothing was removed"
        )));
    }
    if runs.ending(&run)?.is_none() {
        dismiss_workers(runs, &run, job, "")?;
        runs.end(&run, "")?;
    }
    clear_away(runs, &run, job, context)
}

fn latest(runs: &Runs) -> Result<Run, Failure> {
    runs.latest()?.ok_or_else(|| Failure::refusal(format!("no workers have run on {}", runs.root.location())))
}

fn dismiss_workers(runs: &Runs, run: &Run, job: &Job, savepoint: &str) -> Result<(), Failure> {
    runs.close(run, savepoint)?;
    let (reports, began) = (Channel::of_sidecar(job, run)?, Instant::now());
    while reports.receive::<Report>(SILENCE).is_some() && began.elapsed() < LONGEST_WAIT_FOR_WORKERS {}
    Ok(())
}

/// Runs each shard up to the ends of its repartition topics, and returns how many rows that sent on to others. The
/// first round fences any worker that is left.
fn drain_round(
    runs: &Arc<Runs>,
    (run, job): (&Run, &Job),
    is_after_fencing: bool,
    context: &Context,
) -> Result<u64, Failure> {
    let round = Arc::new(Draining { is_after_fencing, ..Draining::default() });
    let run_shard = |shard: Shard| {
        let mut store = runs.shard_store(run, shard);
        let (plan, resume) =
            runs.prepare(job, run, Sharing { draining: Some(round.clone()), ..run.sharing(shard) }, &store)?;
        Topology::resume(plan, context.notify.clone(), &mut store, &resume)?
            .wait()
            .failure
            .map_or(Ok(()), Err)
    };
    for shards in Vec::from_iter(Shard::all(run.partitions)).chunks(SHARDS_AT_ONCE) {
        std::thread::scope(|scope| {
            let running = Vec::from_iter(shards.iter().map(|shard| scope.spawn(|| run_shard(*shard))));
            running
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
    }
    Ok(round.rows_sent.load(Ordering::Relaxed))
}

fn clear_away(runs: &Runs, run: &Run, job: &Job, context: &Context) -> Result<(), Failure> {
    Shard::all(run.partitions).try_for_each(|shard| runs.shard_store(run, shard).discard_checkpoints())?;
    job.backbone.remove(&run.topics, context)
}
