//! A manifest as workers run it. It is read once, so that every shard runs what was started.

use std::path::{Path, PathBuf};

use orientstream_components::{
    Backbone, Checkpoints, Loaded, Options, OwnTopics, Rejected, Shared, Sharing, load_bytes, read_manifest,
};
use orientstream_runtime::{Failure, Plan, Shard};
use orientstream_spec::manifest::Secrets;
use orientstream_spec::{Description, Machine};

use crate::runs::usual_partitions;
use crate::view::View;

#[derive(Clone)]
pub struct Job {
    path: PathBuf,
    manifest: Vec<u8>,
    set: Vec<(String, String)>,
    pub secrets: Secrets,
    pub(crate) backbone: Backbone,
    pub(crate) fingerprint: String,
    /// On this machine, and for as yet unknown partitions.
    pub(crate) description: Description,
}

impl Job {
    /// Rejects one that workers cannot run.
    pub fn load(path: &Path, set: &[(String, String)]) -> Result<Self, Rejected> {
        let sharing = Sharing::new(Shard { number: 0, of: 1 }, OwnTopics::default());
        let (manifest, options) = (read_manifest(path)?, options(set, sharing, Options::default()));
        let Loaded { secrets, shared, .. } = load_bytes(&manifest, path, &options)?;
        let Shared { backbone, fingerprint, description, .. } = shared.expect("it was planned to be shared");
        Ok(Self {
            path: path.to_owned(),
            manifest,
            set: set.to_vec(),
            secrets,
            backbone,
            fingerprint,
            description,
        })
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// As its sidecar would see it on up to `workers` machines like this. Without `partitions` it has the usual number.
    pub fn describe(
        &self,
        machine: Machine,
        workers: u32,
        partitions: Option<u32>,
    ) -> Result<Description, Failure> {
        let of =
            partitions.unwrap_or(usual_partitions(2 * workers, workers)).min(self.description.key_groups);
        let sharing = Sharing::new(Shard { number: 0, of }, OwnTopics::default());
        let mut shard =
            self.plan(sharing, Options { machine: Some(machine), ..Options::default() })?.1.description;
        shard.limits.workers = workers;
        Ok(View::of(shard).description)
    }

    pub(crate) fn plan(&self, sharing: Sharing, more: Options) -> Result<(Plan, Shared), Failure> {
        let loaded = load_bytes(&self.manifest, &self.path, &options(&self.set, sharing, more));
        let Loaded { plan, shared, .. } = loaded.map_err(|it| Failure::lasting(it.to_string().trim_end()))?;
        let changed =
            || Failure::lasting("a file that one of its bolts reads has changed since the workers began");
        Ok((plan, shared.filter(|it| it.fingerprint == self.fingerprint).ok_or_else(changed)?))
    }
}

fn options(set: &[(String, String)], sharing: Sharing, more: Options) -> Options {
    // Whether a shard has a checkpoint is known only once it has been claimed.
    Options { set: set.to_vec(), checkpoints: Checkpoints::Fresh, sharing: Some(sharing), ..more }
}
