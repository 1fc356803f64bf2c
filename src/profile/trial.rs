//! One trial, in a child process, so that its memory owes nothing to earlier ones.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use orientstream_components::Loaded;
use orientstream_predictor::Trial;
use orientstream_runtime::Topology;
use orientstream_spec::{Configuration, Description, Sample, Tunable, TuningMode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rehearsal;
use crate::demo::end_with_parent;
use crate::exit::Exit;
use crate::log::to_stdout;

const UNMEASURED_SHARE: f64 = 0.4;
/// A sample may be this much early or late.
const JITTER_SECONDS: f64 = 0.1;

#[derive(Serialize, Deserialize)]
pub struct Order {
    /// Read once, so that an edit does not change a profile half-way.
    pub manifest: Vec<u8>,
    pub path: PathBuf,
    pub set: Vec<(String, String)>,
    /// `None` to read flat out.
    pub rate: Option<f64>,
    pub configuration: Option<Configuration>,
    pub length: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// `None` if the input ran out.
    pub trial: Option<Trial>,
    pub read_rate: f64,
    pub dead_letters: u64,
    /// Those that were measured.
    pub samples: Vec<Sample>,
}

impl Answer {
    /// The last sample is always measured.
    fn of(topology: &Description, samples: &[Sample], length: f64) -> Self {
        let is_early =
            |it: &Sample| it.redeployed || it.at_seconds - JITTER_SECONDS < UNMEASURED_SHARE * length;
        let measured =
            &samples[samples[..samples.len() - 1].iter().rposition(is_early).map_or(0, |last| last + 1)..];
        let read = |sample: &Sample| -> u64 {
            sample.sources.iter().map(|source| sample.operators[source.operator].total().records_in).sum()
        };
        let seconds: f64 = measured.iter().map(|it| it.period_seconds).sum();
        Self {
            trial: Trial::of(topology, measured),
            read_rate: measured.iter().map(read).sum::<u64>() as f64 / seconds,
            dead_letters: samples.iter().flat_map(|it| &it.operators).map(|it| it.dead_letters).sum(),
            samples: measured.to_vec(),
        }
    }
}

impl Order {
    pub fn new(manifest: Vec<u8>, path: PathBuf, set: Vec<(String, String)>, length: Duration) -> Self {
        Self { manifest, path, set, rate: None, configuration: None, length }
    }

    pub fn carry_out(&self) -> Result<Answer, Exit> {
        let ask = || -> io::Result<_> {
            let mut command = Command::new(std::env::current_exe()?);
            // Its dead letters would drown the progress.
            command.arg("profile-trial").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let (order, mut child, mut line) =
                (serde_json::to_string(self)?, command.spawn()?, String::new());
            let asked = child.stdin.as_mut().map(|input| writeln!(input, "{order}"));
            let heard = child.stdout.take().map(|output| BufReader::new(output).read_line(&mut line));
            // This closes its input, which ends it.
            let status = child.wait()?;
            asked.transpose().and(heard.transpose()).map(|_| (line, status))
        };
        let (line, status) = ask().map_err(|error| Exit::Failed(format!("cannot run a trial: {error}")))?;
        let answer: Result<Answer, String> = serde_json::from_str(&line)
            .unwrap_or_else(|_| Err(format!("its process ended with no answer ({status})")));
        answer.map_err(|why| Exit::Failed(format!("a trial failed, and those before it are kept: {why}")))
    }

    fn measure(&self) -> Result<Answer, Exit> {
        let Loaded { mut plan, secrets, .. } = rehearsal::plan(self)?;
        // No sidecar runs. In this mode the pool starts small, so spare threads leave no memory behind.
        plan.mode = TuningMode::Auto;
        let (description, mut samples) = (plan.describe(), Vec::new());
        let mut configuration = self.configuration.clone().unwrap_or(description.starting_configuration());
        // A parameter may have changed the operators or their bounds.
        let wanted = std::mem::take(&mut configuration.parallelism);
        for operator in &mut plan.operators {
            let bounds = &mut operator.bounds;
            bounds.start =
                wanted.get(&operator.id).map_or(bounds.start, |it| (*it).clamp(bounds.min, bounds.max));
            configuration.parallelism.insert(operator.id.clone(), bounds.start);
        }
        configuration.threads = configuration.threads.min(description.limits.threads);
        let topology =
            Topology::start(plan, Arc::new(|_| {})).map_err(|failure| Exit::of(&failure, &secrets))?;
        let (mut handle, length) = (topology.handle(), self.length.as_secs_f64());
        // A topology that has already ended refuses too, and then no sample follows.
        let refusal = handle.apply(&configuration, "profile").err();
        while let Some(sample) = handle.sample() {
            let is_over = sample.at_seconds + JITTER_SECONDS >= length && !sample.redeployed;
            samples.push(sample);
            match &refusal {
                _ if !is_over => {}
                Some(why) => return Err(Exit::Failed(secrets.mask(why))),
                None => return Ok(Answer::of(&description, &samples, length)),
            }
        }
        samples.retain(|it| !it.redeployed && it.period_seconds > 1.0 - JITTER_SECONDS);
        let outcome = topology.wait();
        let read_rate = outcome.records_in as f64 / outcome.wall_seconds.max(1e-3);
        match outcome.failure {
            Some(failure) => Err(Exit::of(&failure, &secrets)),
            None => Ok(Answer { trial: None, read_rate, dead_letters: outcome.dead_letters, samples }),
        }
    }
}

/// The child's side: an order on standard input, and an answer on standard output.
pub fn run_trial() -> Result<(), Exit> {
    let line = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    let order: Order =
        serde_json::from_str(&line).map_err(|_| Exit::Usage("only `profile` starts this command".into()))?;
    end_with_parent();
    let answer = order.measure().map_err(|exit| match exit {
        Exit::Usage(message) | Exit::Failed(message) => message,
        Exit::Manifest(rejected) => rejected.to_string(),
    });
    to_stdout(&json!(answer).to_string());
    Ok(())
}
