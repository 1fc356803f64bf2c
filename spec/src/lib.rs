//! What the runtime and the sidecar agree on: the manifest, a configuration, a sample, and iBLOC's
//! control law. Nothing here runs a topology or reads a clock.
//!
//! This crate is internal to `orientstream`, and any release may change it.

pub mod admission;
mod configuration;
mod description;
pub mod ibloc;
pub mod manifest;
mod optional;
mod sample;
pub mod units;

pub use configuration::{Bounds, Configuration, Redeploy};
pub use description::{
    CostBasis, CostWeights, Description, Limits, Machine, OperatorDescription, Role, Routing, Slo,
    TuningMode, WindowShape,
};
pub use optional::{Coverage, Gap, OptionalMode, OptionalSample};
pub use sample::{
    CheckpointSample, ExecutorSample, Job, JobsSample, Latency, OperatorSample, PartitionShare, Sample,
    SourceSample, WorkerSample,
};

/// A topology as the sidecar sees it, whether it runs in this process, elsewhere or in a simulator.
pub trait Tunable {
    /// What stays the same while the topology runs.
    fn describe(&self) -> Description;

    /// Waits for the next sample. `None` means that the topology has ended.
    fn sample(&mut self) -> Option<Sample>;

    /// Redeploys, and returns once the configuration is in force.
    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String>;

    /// Where topologies share a machine: says what this one needs, and returns what it may have.
    fn claim(&mut self, _need: Machine) -> Option<Machine> {
        None
    }
}

/// One that really runs, and that several threads can follow and steer.
pub trait Running: Tunable + Send + Sync {
    fn configuration(&self) -> Configuration;

    /// It gets every sample that this one has yet to get.
    fn another(&self) -> Box<dyn Running>;
}

impl Tunable for Box<dyn Running> {
    fn describe(&self) -> Description {
        (**self).describe()
    }

    fn sample(&mut self) -> Option<Sample> {
        (**self).sample()
    }

    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String> {
        (**self).apply(configuration, reason)
    }
}
