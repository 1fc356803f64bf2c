//! A topology in the test's own process, with no sidecar, so that the test decides the redeploys.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use orientstream_components::{Checkpoints, Options, load};
use orientstream_runtime::{Handle, Plan, Resume, StateLocation, StateStore, Topology};
use orientstream_spec::{Configuration, Tunable};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

#[track_caller]
pub fn start(manifest: impl AsRef<Path>, set: &[(&str, &str)]) -> Topology {
    Topology::start(plan(manifest.as_ref(), set, Checkpoints::NotKept), Arc::new(print)).unwrap()
}

/// Like [`start`], with checkpoints in `folder`.
#[track_caller]
pub fn resume(manifest: impl AsRef<Path>, set: &[(&str, &str)], folder: &Path) -> Topology {
    let mut store = StateStore::open(&StateLocation::Folder(folder.to_owned()), false).unwrap();
    let plan = plan(manifest.as_ref(), set, Checkpoints::Stored);
    Topology::resume(plan, Arc::new(print), &mut store, &Resume::default()).unwrap()
}

#[track_caller]
fn plan(manifest: &Path, set: &[(&str, &str)], checkpoints: Checkpoints) -> Plan {
    let set = set.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let loaded = load(manifest, &Options { set, checkpoints, ..Options::default() });
    loaded.unwrap_or_else(|rejected| panic!("{rejected}")).plan
}

fn print(notice: &str) {
    eprintln!("{notice}");
}

/// Redeploys `times` times, at random moments, to random configurations within the manifest's bounds.
pub fn force_redeploys(handle: &mut Handle, times: usize, seed: u64) {
    const MOST_EXECUTORS: u32 = 8;
    let description = handle.describe();
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    for _ in 0..times {
        std::thread::sleep(Duration::from_millis(random.random_range(0..30)));
        let mut next = handle.configuration();
        next.threads = random.random_range(1..=description.limits.threads);
        next.queue_bytes = Configuration::MIN_QUEUE_BYTES << random.random_range(0..5);
        for operator in &description.operators {
            let (min, max) = (operator.bounds.min, operator.bounds.max);
            let executors = random.random_range(min..=MOST_EXECUTORS.clamp(min, max));
            next.parallelism.insert(operator.id.clone(), executors);
        }
        assert_eq!(handle.apply(&next, "forced by a test").unwrap().to, next);
        assert_eq!(handle.configuration(), next);
    }
}
