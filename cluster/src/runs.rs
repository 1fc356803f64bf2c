//! What workers agree on through their state. A *run* lasts from the first worker's start until it is drained or
//! removed, and has one manifest, one set of topics and a fixed number of shards.
//!
//! Under `workers/`, run N has the notes `N.run`, `N.ready`, `N.closed` and `N.ended`, which are written in that
//! order, and its shards' states in `N/SHARD`.

use std::path::PathBuf;
use std::sync::Arc;

use orientstream_components::{Options, OwnTopics, Shared, Sharing};
use orientstream_runtime::{Body, Context, Failure, Plan, Resume, Shard, StateLocation, StateStore};
use serde::{Deserialize, Serialize};

use crate::Job;

const WORKERS: &str = "workers";
const VERSION: u32 = 1;
/// With fewer shards than this, or than twice the workers, some counts of workers would get very uneven loads.
const USUAL_PARTITIONS: u32 = 8;

/// What the command line says of a run that has not begun. One that has must agree with it.
#[derive(Clone, Default)]
pub struct Beginning {
    pub partitions: Option<u32>,
    pub resume: Resume,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    version: u32,
    number: u64,
    pub(crate) topology: String,
    fingerprint: String,
    pub partitions: u32,
    pub(crate) topics: OwnTopics,
    /// The state that has it, and its name.
    savepoint: Option<(String, String)>,
    drop_state: Vec<String>,
}

pub struct Runs {
    pub(crate) root: StateStore,
    notes: StateStore,
}

/// Whether workers keep their state there, or did.
pub fn has_workers(store: &StateStore) -> Result<bool, Failure> {
    Ok(!store.within(WORKERS).note_names()?.is_empty())
}

/// The same wherever it is said.
fn spelled(location: &StateLocation) -> String {
    let real = location.folder().and_then(|folder| folder.canonicalize().ok());
    real.map_or(location.to_string(), |folder| folder.display().to_string())
}

/// Each shard costs clients and commits, and one that reads more of the input's partitions than another is busier.
pub fn usual_partitions(input: u32, workers: u32) -> u32 {
    let wanted = USUAL_PARTITIONS.max(2 * workers);
    match input <= wanted {
        true => input.max(workers),
        false => (wanted..=2 * wanted).find(|count| input.is_multiple_of(*count)).unwrap_or(wanted),
    }
}

impl Run {
    fn note(&self, kind: &str) -> String {
        format!("{:06}.{kind}", self.number)
    }

    pub(crate) fn sharing(&self, shard: Shard) -> Sharing {
        Sharing::new(shard, self.topics.clone())
    }

    pub(crate) fn first_shard(&self) -> Sharing {
        self.sharing(Shard { number: 0, of: self.partitions })
    }

    fn read(note: &[u8]) -> Result<Self, String> {
        let value: serde_json::Value = serde_json::from_slice(note).map_err(|error| error.to_string())?;
        match value["version"].as_u64() {
            Some(version) if version > VERSION.into() => {
                Err("a later release wrote it; upgrade OrientStream".into())
            }
            _ => serde_json::from_value(value).map_err(|error| error.to_string()),
        }
    }
}

impl Runs {
    pub fn open(location: &StateLocation) -> Result<Self, Failure> {
        let root = StateStore::share(location)?;
        if root.has_checkpoint()? {
            return Err(Failure::refusal(format!(
                "{location} is the state of one process. Take a savepoint of it, and give the workers another \
                 `--state-dir` and `--from-savepoint {location}/savepoints/NAME`"
            )));
        }
        Ok(Self { notes: root.within(WORKERS), root })
    }

    pub fn store(&self) -> &StateStore {
        &self.root
    }

    /// Oldest first.
    fn all(&self) -> Result<Vec<Run>, Failure> {
        let mut names = self.notes.note_names()?;
        names.sort();
        let read = |name: &String| {
            let run =
                self.notes.note(name)?.ok_or("it is damaged".to_owned()).and_then(|note| Run::read(&note));
            run.map_err(|why| {
                Failure::lasting(format!("cannot read {}/{name}: {why}", self.notes.location()))
            })
        };
        names.iter().filter(|name| name.ends_with(".run")).map(read).collect()
    }

    pub(crate) fn latest(&self) -> Result<Option<Run>, Failure> {
        Ok(self.all()?.pop())
    }

    /// The run that is under way, which this begins if there is none.
    pub fn join(&self, job: &Job, beginning: &Beginning, context: &Context) -> Result<Run, Failure> {
        let savepoint =
            beginning.resume.savepoint.as_ref().map(|(state, name)| (spelled(state), name.clone()));
        let run = loop {
            let latest = self.latest()?;
            if let Some(run) = &latest {
                match self.ending(run)? {
                    Some(drained) => self.check_successor(drained, savepoint.as_ref())?,
                    None => break run.clone(),
                }
            }
            let number = latest.map_or(1, |run| run.number + 1);
            let run = self.propose(number, job, beginning, savepoint.clone(), context)?;
            self.notes.add_note(&run.note("run"), &serde_json::to_vec(&run).expect("it is plain data"))?;
        };
        self.check_manifest(&run, job)?;
        self.check_open(&run)?;
        let differs = match beginning.partitions {
            Some(asked) if asked != run.partitions => Some(format!("have {} partitions", run.partitions)),
            _ => (savepoint.is_some() && savepoint != run.savepoint)
                .then(|| "began without that savepoint".into()),
        };
        if let Some(how) = differs {
            return Err(Failure::refusal(format!(
                "the workers on {} {how}. Leave the flag out, or end their run with `cluster drain` first",
                self.root.location()
            )));
        }
        // Topics that go missing later must not come back empty, nor appear on another cluster.
        if self.notes.note(&run.note("ready"))?.is_none() {
            let Shared { repartition_topics, .. } = job.plan(run.first_shard(), Options::default())?.1;
            job.backbone.create(&run.topics, &repartition_topics, run.partitions, context)?;
            self.notes.keep_note(&run.note("ready"), b"")?;
        }
        job.backbone.require(&run.topics, context).map(|()| run)
    }

    fn propose(
        &self,
        number: u64,
        job: &Job,
        Beginning { partitions, resume }: &Beginning,
        savepoint: Option<(String, String)>,
        context: &Context,
    ) -> Result<Run, Failure> {
        let (topology, widest) = (&job.description, job.backbone.widest_input(context)?);
        let groups = topology.key_groups;
        if partitions.is_some_and(|asked| asked > groups) {
            let message =
                format!("its keys fall into {groups} groups, so it cannot have more partitions than that");
            return Err(Failure::refusal(message));
        }
        let id = orientstream_runtime::random_id();
        let run = Run {
            version: VERSION,
            number,
            topology: topology.name.clone(),
            fingerprint: job.fingerprint.clone(),
            partitions: partitions.unwrap_or(usual_partitions(widest, topology.limits.workers).min(groups)),
            topics: OwnTopics::new(&topology.name, &id),
            savepoint,
            drop_state: resume.drop_state.clone(),
        };
        // A run that cannot take up its savepoint must not come to be.
        self.root.check(&job.plan(run.first_shard(), Options::default())?.0, resume).map(|()| run)
    }

    /// A worker that was left over from any earlier run must not begin the next.
    fn check_successor(&self, drained: String, from: Option<&(String, String)>) -> Result<(), Failure> {
        let (location, earlier) = (self.root.location(), self.all()?);
        let is_new = |it| earlier.iter().all(|run| run.savepoint.as_ref() != Some(it));
        if from.is_some_and(|it| is_new(it) || *it == (spelled(location), drained.clone())) {
            return Ok(());
        }
        Err(Failure::refusal(match drained.as_str() {
            "" => format!(
                "the workers' run on {location} has been removed. Begin another in a new `--state-dir`"
            ),
            name => {
                format!("the workers on {location} were drained. To go on, pass `--from-savepoint {name}`")
            }
        }))
    }

    pub(crate) fn check_manifest(&self, run: &Run, job: &Job) -> Result<(), Failure> {
        match run.fingerprint == job.fingerprint {
            true => Ok(()),
            false => Err(Failure::refusal(format!(
                "the workers on {} run another manifest, other `--set` values or other files, and results must not \
                 mix. To change over, run `cluster drain` with theirs, and start this one with `--from-savepoint`",
                self.root.location()
            ))),
        }
    }

    pub(crate) fn is_closed(&self, run: &Run) -> Result<bool, Failure> {
        Ok(self.notes.note(&run.note("closed"))?.is_some())
    }

    pub(crate) fn check_open(&self, run: &Run) -> Result<(), Failure> {
        match self.is_closed(run)? {
            true => Err(Failure::refusal(format!(
                "the workers' run on {} is being ended. If `cluster drain` was interrupted, run it again",
                self.root.location()
            ))),
            false => Ok(()),
        }
    }

    /// `savepoint` is the one that it is being drained into.
    pub(crate) fn close(&self, run: &Run, savepoint: &str) -> Result<(), Failure> {
        self.notes.keep_note(&run.note("closed"), savepoint.as_bytes())
    }

    pub(crate) fn is_closed_for(&self, run: &Run, savepoint: &str) -> Result<bool, Failure> {
        Ok(self.notes.note(&run.note("closed"))?.is_some_and(|name| name == savepoint.as_bytes()))
    }

    /// Once it has ended: the name of its savepoint, which is empty if it was removed.
    pub(crate) fn ending(&self, run: &Run) -> Result<Option<String>, Failure> {
        Ok(self.notes.note(&run.note("ended"))?.map(|name| String::from_utf8_lossy(&name).into_owned()))
    }

    pub(crate) fn end(&self, run: &Run, savepoint: &str) -> Result<(), Failure> {
        self.notes.keep_note(&run.note("ended"), savepoint.as_bytes())
    }

    pub(crate) fn shard_store(&self, run: &Run, shard: Shard) -> StateStore {
        self.notes.within(&format!("{:06}", run.number)).within(&shard.number.to_string())
    }

    /// What starts one shard on `store`.
    pub(crate) fn prepare(
        self: &Arc<Self>,
        job: &Job,
        run: &Run,
        sharing: Sharing,
        store: &StateStore,
    ) -> Result<(Plan, Resume), Failure> {
        let (shard, is_draining) = (sharing.shard, sharing.draining.is_some());
        let state_dir = store.location().folder().map(PathBuf::from);
        let (mut plan, _) = job.plan(sharing, Options { state_dir, ..Options::default() })?;
        let mut resume = Resume { shard: Some(shard), ..Resume::default() };
        if let Some((state, name)) =
            run.savepoint.clone().filter(|_| !store.has_checkpoint().unwrap_or(false))
        {
            let state = StateLocation::parse(state.as_ref()).map_err(Failure::lasting)?;
            (resume.savepoint, resume.drop_state) = (Some((state, name)), run.drop_state.clone());
        }
        if !is_draining {
            self.check_open(run)?;
            // Spouts open after the claim. A drain closes the run before it claims, so it fences this or is seen.
            let (runs, run, mut first) = (self.clone(), run.clone(), plan.operators.remove(0));
            if let Body::Spout(open) = first.body {
                first.body =
                    Body::Spout(Box::new(move |context| runs.check_open(&run).and_then(|()| open(context))));
            }
            plan.operators.insert(0, first);
        }
        Ok((plan, resume))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_divide_the_input_evenly_and_serve_every_worker() {
        let cases = [(4, 1), (1, 3), (24, 4), (100, 4), (97, 4), (100, 50), (600, 100)];
        assert_eq!(
            cases.map(|(input, workers)| usual_partitions(input, workers)),
            [4, 3, 8, 10, 8, 100, 200]
        );
    }

    #[test]
    fn version_1_stays_readable_and_a_later_one_is_refused() {
        let stored = r#"{"version":1,"number":2,"topology":"t","fingerprint":"ab","partitions":4,"topics":{"prefix":"p"},
                         "savepoint":["s3://b","up"],"drop_state":["x"]}"#;
        let run = Run::read(stored.as_bytes()).unwrap();
        assert_eq!(
            (run.note("run"), run.partitions, run.topics.commits()),
            ("000002.run".into(), 4, "p-commits".into())
        );
        assert_eq!((run.savepoint, run.drop_state), (Some(("s3://b".into(), "up".into())), vec!["x".into()]));
        assert!(Run::read(br#"{"version":2}"#).unwrap_err().contains("a later release"));
    }
}
