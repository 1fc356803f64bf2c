//! Ways to get workers.

mod kubernetes;
mod pods;
mod processes;

use orientstream_runtime::Failure;

pub use self::kubernetes::Kubernetes;
pub use self::processes::{Children, Processes};

/// What a launcher is told.
#[derive(Clone, Default)]
pub struct Situation {
    /// The workers that are reporting.
    pub present: Vec<String>,
    /// The threads and the bytes that each needs, once that is known.
    pub need: Option<(u32, u64)>,
}

#[derive(Default)]
pub struct Findings {
    /// What keeps workers from being as they were asked for.
    pub trouble: Option<String>,
    /// Workers that are too many, and that it cannot stop itself.
    pub dismissed: Vec<String>,
}

pub trait Launcher: Send {
    /// Asks for this many. They count only once they report.
    fn scale(&mut self, workers: u32) -> Result<(), String>;

    /// Called a few times a second. A failure ends the sidecar.
    fn tend(&mut self, _situation: &Situation) -> Result<Findings, Failure> {
        Ok(Findings::default())
    }

    /// Whether the sidecar's own start brings workers up, and its stop ends them.
    fn owns_workers(&self) -> bool {
        false
    }
}

/// Somebody else starts and stops them.
pub struct ByHand;

impl Launcher for ByHand {
    fn scale(&mut self, workers: u32) -> Result<(), String> {
        Err(format!("workers are started by hand here, so run {workers} of them"))
    }
}
