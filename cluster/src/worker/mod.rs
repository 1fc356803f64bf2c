//! One worker. The consumer group says which shards it has, each of those runs as an engine of its own, and the
//! worker sizes them by the sidecar's orders and reports on them.
//!
//! The group only deals shards. What keeps results exact is that each start of a shard fences the one before.

mod membership;
mod reporting;
mod shard;
mod sizing;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use orientstream_components::{Lag, Options};
use orientstream_runtime::{Failure, Notify, Permits, Stop};
use parking_lot::Mutex;

use self::membership::Membership;
use self::shard::Runner;
use crate::control::{Channel, Order};
use crate::view::View;
use crate::{Job, Probes, Run, Runs};

/// Its shards meet the same outage, and one warning of it is enough.
const SAME_WARNING: Duration = Duration::from_secs(10);
const MOST_UNREPORTED_WARNINGS: usize = 20;

pub struct Worker {
    pub name: String,
    /// How long the group waits for it when it falls silent.
    pub session_timeout: Duration,
    pub stop: Stop,
    pub probes: Probes,
    pub warn: Notify,
    pub on_assignment: OnAssignment,
}

/// Hears which partitions a worker has, at each change.
type OnAssignment = Box<dyn Fn(&[u32]) + Send + Sync>;

pub fn default_name() -> String {
    format!("{}-{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id())
}

/// What a worker's threads share.
struct Crew {
    worker: Worker,
    instance: u64,
    job: Job,
    runs: Arc<Runs>,
    run: Run,
    view: View,
    channel: Channel,
    permits: Permits,
    lag: Arc<Lag>,
    /// A whole second on the wall clock, so that all workers' samples cover about the same time.
    beat: Instant,
    shards: Mutex<BTreeMap<u32, Runner>>,
    announced: Mutex<Option<Vec<u32>>>,
    /// The last that was heard, and the number of the last that was carried out.
    order: Mutex<(Order, u64)>,
    /// Of each shard, until they are reported.
    samples: Mutex<BTreeMap<u32, orientstream_spec::Sample>>,
    warnings: Mutex<(HashMap<String, Instant>, Vec<String>)>,
    failure: Mutex<Option<Failure>>,
}

impl Worker {
    /// Returns once it has been stopped or dismissed, or its run has been closed, and it has handed its shards over.
    pub fn work(self, job: Job, runs: Arc<Runs>, run: Run) -> Result<(), Failure> {
        let view = View::of(job.plan(run.first_shard(), Options::default())?.1.description);
        let configuration = view.description.starting_configuration();
        let into_second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        let crew = Arc::new(Crew {
            channel: Channel::of_worker(&job, &run)?,
            permits: Permits::new(configuration.threads),
            beat: Instant::now() - Duration::new(0, into_second),
            order: Mutex::new((Order { number: 0, configuration, dismissed: Vec::new() }, 0)),
            instance: RandomState::new().hash_one(into_second),
            lag: Arc::default(),
            shards: Mutex::default(),
            announced: Mutex::default(),
            samples: Mutex::default(),
            warnings: Mutex::default(),
            failure: Mutex::default(),
            worker: self,
            job,
            runs,
            run,
            view,
        });
        let (membership, done) = (Membership::join(&crew)?, Stop::default());
        std::thread::scope(|scope| {
            scope.spawn(|| crew.follow_orders());
            scope.spawn(|| crew.watch_run());
            scope.spawn(|| crew.report_until(&done));
            while !crew.worker.stop.is_requested() {
                membership.poll();
            }
            let all = Vec::from_iter(crew.shards.lock().keys().copied());
            crew.give_up(&all, false);
            drop(membership);
            done.request();
        });
        crew.failure.lock().take().map_or(Ok(()), Err)
    }
}

impl Crew {
    fn warn(&self, message: &str) {
        let (message, (recent, unreported)) = (self.job.secrets.mask(message), &mut *self.warnings.lock());
        recent.retain(|_, at| at.elapsed() < SAME_WARNING);
        recent.entry(message).or_insert_with_key(|message| {
            (self.worker.warn)(message);
            unreported.extend((unreported.len() < MOST_UNREPORTED_WARNINGS).then(|| message.clone()));
            Instant::now()
        });
    }

    /// Ends the worker, which hands its other shards over first.
    fn fail(&self, failure: Failure) {
        self.warnings.lock().1.push(self.job.secrets.mask(&format!("it stops: {failure}")));
        self.failure.lock().get_or_insert(failure);
        self.worker.stop.request();
    }

    fn watch_run(&self) {
        while self.worker.stop.sleep(Duration::from_secs(2)) {
            if self.runs.is_closed(&self.run).unwrap_or(false) {
                self.warn("the workers' run is being ended, so this one stops");
                self.worker.stop.request();
            }
        }
    }

    fn take(self: &Arc<Self>, numbers: &[u32]) {
        let mut shards = self.shards.lock();
        for &number in numbers {
            shards.entry(number).or_insert_with(|| Runner::start(self.clone(), number));
        }
        let all = Vec::from_iter(shards.keys().copied());
        if self
            .announced
            .lock()
            .replace(all.clone())
            .is_none_or(|before| before != all || !numbers.is_empty())
        {
            (self.worker.on_assignment)(&all);
        }
    }

    /// Returns once they have stopped. Those that `are_lost` may be running elsewhere, and get no last checkpoint.
    fn give_up(&self, numbers: &[u32], are_lost: bool) {
        let leaving = Vec::from_iter(numbers.iter().filter_map(|number| self.shards.lock().remove(number)));
        Runner::stop_all(leaving, are_lost);
    }
}
