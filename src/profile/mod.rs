//! `profile`: measures a topology in many scenarios, each in a process of its own.

mod paced;
pub mod rehearsal;
mod space;
mod trial;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use orientstream_components::{Options, load_bytes, read_manifest};
use orientstream_predictor::{Trial, most_informative};
use orientstream_runtime::StateLocation;
use orientstream_spec::manifest::Rate;
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::cli::{ManifestArguments, setting, state_location};
use crate::exit::Exit;
use crate::log::{to_stderr, to_stdout};
use crate::stores::{DATABASE, open_file};
use space::Space;
pub use space::widest;
pub use trial::{Answer, Order, run_trial};

/// The default rates are this many even steps, up to a little past what the widest configuration can read.
const RATE_STEPS: u32 = 8;
const PAST_CAPACITY: f64 = 1.2;
const SHORTEST_TRIAL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct ProfileArguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// The folder whose database keeps the samples. A later profile goes on from them.
    #[arg(long, value_name = "DIR", value_parser = state_location())]
    state_dir: StateLocation,
    /// The rates to try, such as 1000/s,5000/s. By default, eight up to a little past its capacity.
    #[arg(long, value_name = "RATE,…", value_delimiter = ',', value_parser = positive_rate)]
    rates: Vec<f64>,
    /// Values to try for one of the manifest's params, such as keys=1000,100000
    #[arg(long, value_name = "NAME=VALUE,…", value_parser = alternatives)]
    vary: Vec<(String, Vec<String>)>,
    /// No trial starts unless it should end within this time
    #[arg(long, value_name = "D", default_value = "10m", value_parser = setting::<Duration>)]
    budget: Duration,
    /// Stop once there are this many trials, counting those of an earlier profile
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// How long a trial runs. The first two fifths are not measured.
    #[arg(long, value_name = "D", default_value = "5s", value_parser = trial_length)]
    trial_length: Duration,
    /// Seeds the choice of trials
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn positive_rate(text: &str) -> Result<f64, String> {
    let Rate(rate) = setting(text)?;
    if rate > 0.0 { Ok(rate) } else { Err("write a rate above 0, such as 500/s".into()) }
}

pub fn trial_length(text: &str) -> Result<Duration, String> {
    let length = setting(text)?;
    if length >= SHORTEST_TRIAL { Ok(length) } else { Err("it must be at least 2s".into()) }
}

fn alternatives(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, values) = text.split_once('=').ok_or("write NAME=VALUE,VALUE")?;
    Ok((name.to_owned(), values.split(',').map(str::to_owned).collect()))
}

pub fn profile(arguments: &ProfileArguments, json: bool) -> Result<(), Exit> {
    let ProfileArguments { manifest: ManifestArguments { manifest: path, set }, vary, .. } = arguments;
    let (started, length) = (Instant::now(), arguments.trial_length);
    let folder = check(arguments)?;
    let bytes = read_manifest(path).map_err(Exit::Manifest)?;
    let with = |params: &mut dyn Iterator<Item = (String, String)>| {
        Vec::from_iter(set.iter().cloned().chain(params))
    };
    let firsts = with(&mut vary.iter().map(|(name, values)| (name.clone(), values[0].clone())));
    // Every value is checked now, and in the manifest as it was written, so that problems have their lines.
    let others =
        vary.iter().flat_map(|(name, values)| values[1..].iter().map(|it| (name.clone(), it.clone())));
    for other in [None].into_iter().chain(others.map(Some)) {
        let set = firsts.iter().cloned().chain(other).collect();
        load_bytes(&bytes, path, &Options { set, check_only: true, ..Options::default() })
            .map_err(Exit::Manifest)?;
    }
    let mut order = Order::new(bytes, path.clone(), firsts, length);
    let topology = rehearsal::plan(&order)?.plan.describe();

    std::fs::create_dir_all(&folder)
        .map_err(|error| Exit::Usage(format!("cannot make the folder {}: {error}", folder.display())))?;
    let store = open_file(Some(&folder.join(DATABASE))).map_err(Exit::Failed)?;
    let identity = json!([order.manifest, set, topology.machine.cores, length]).to_string();
    let origin = format!("profile-{:08x}", xxh3_64(identity.as_bytes()) >> 32);
    let stored = store.trials(&topology.name, None).map_err(Exit::Failed)?.into_iter().map(|it| it.trial);
    let mut trials = Vec::from_iter(stored.filter(|trial| trial.scenario.origin == origin));
    let earlier = trials.len();
    let tell = |event: &str, message: String| {
        let at = started.elapsed().as_secs_f64();
        to_stderr(&match json {
            true => json!({"event": event, "at_seconds": at, "message": message}).to_string(),
            false => format!("[{at:6.1}s of {}] {message}", show_seconds(arguments.budget.as_secs_f64())),
        });
    };
    if earlier > 0 {
        tell("resumed", format!("going on from {earlier} earlier trials"));
    }
    let mut space = Space { topology: &topology, origin, rates: arguments.rates.clone(), vary };
    if space.rates.is_empty() {
        space.rates = trials.iter().map(|trial| trial.scenario.rate).collect();
        space.rates.sort_by(f64::total_cmp);
        space.rates.dedup();
    }
    let is_due = |trials: &[Trial]| arguments.trials.is_none_or(|most| trials.len() < most);
    if is_due(&trials) && arguments.rates.is_empty() && space.rates.len() < RATE_STEPS as usize {
        order.configuration = Some(widest(&topology));
        let capacity = order.carry_out()?.read_rate;
        tell("calibrated", format!("unpaced, it reads {}", show_rate(capacity)));
        let step = (PAST_CAPACITY * capacity / f64::from(RATE_STEPS)).ceil().max(1.0);
        space.rates = (1..=RATE_STEPS).map(|steps| step * f64::from(steps)).collect();
    }

    if is_due(&trials) && started.elapsed() + length > arguments.budget {
        return Err(Exit::Usage(
            "`--budget` leaves no time for a trial, after the one that finds the rates".into(),
        ));
    }
    let mut expected = length;
    while started.elapsed() + expected <= arguments.budget && is_due(&trials) {
        let began = Instant::now();
        let candidates = space.draw(arguments.seed.wrapping_add(trials.len() as u64));
        let Some(scenario) = most_informative(&trials, &candidates).cloned() else { break };
        order.set = with(&mut scenario.params.clone().into_iter());
        (order.rate, order.configuration) = (Some(scenario.rate), Some(scenario.configuration.clone()));
        let Answer { trial, dead_letters, .. } = order.carry_out()?;
        let mut trial = trial.ok_or_else(|| {
            Exit::Failed(format!(
                "the input ran out before a trial at {} had run for {}; give it more input, lower `--rates` \
                 or a shorter `--trial-length`. The trials before it are kept",
                show_rate(scenario.rate),
                show_seconds(length.as_secs_f64())
            ))
        })?;
        let measured = &mut trial.scenario;
        // Less arrives than was asked for where a spout was slow to start, or one of several has ended.
        if (measured.rate / scenario.rate - 1.0).abs() < 0.05 {
            measured.rate = scenario.rate;
        }
        (measured.origin, measured.params) = (scenario.origin, scenario.params);
        store.add_trial(&topology.name, None, &trial).map_err(Exit::Failed)?;
        tell("trial", format!("trial {}: {}", trials.len() + 1, show(&trial)));
        if dead_letters > 0 {
            tell("warning", format!("warning: {dead_letters} records were dead letters; `run` shows why"));
        }
        trials.push(trial);
        expected = began.elapsed();
    }
    let (name, added) = (&topology.name, trials.len() - earlier);
    to_stdout(&match json {
        true => json!({"topology": name, "added": added, "trials": trials.len()}).to_string(),
        false => format!("Added {added} trials of `{name}` to {}, making {}", folder.display(), trials.len()),
    });
    Ok(())
}

/// Returns the state folder.
fn check(arguments: &ProfileArguments) -> Result<PathBuf, Exit> {
    let refuse = |why: String| Err(Exit::Usage(why));
    let names = Vec::from_iter(arguments.vary.iter().map(|(name, _)| name));
    for (at, name) in names.iter().enumerate() {
        if names[..at].contains(name) || arguments.manifest.set.iter().any(|(other, _)| other == *name) {
            return refuse(format!("`{name}` is given twice; give all its values to one `--vary`"));
        }
    }
    match arguments.state_dir.folder() {
        _ if arguments.budget <= arguments.trial_length => {
            refuse("`--budget` leaves no time for a trial".into())
        }
        Some(folder) => Ok(folder.to_owned()),
        None => refuse("samples are kept in a database, so `--state-dir` must be a folder".into()),
    }
}

fn show(trial: &Trial) -> String {
    let scenario = &trial.scenario;
    let params = String::from_iter(scenario.params.iter().map(|(name, value)| format!(", {name}={value}")));
    let verdict = match (trial.meets_throughput, trial.meets_latency) {
        (false, _) => ", fell behind",
        (true, false) => ", too slow",
        (true, true) => "",
    };
    format!(
        "{}{params}, threads {}, executors {}: {:.2} cores, {}, p99 {}{verdict}",
        show_rate(scenario.rate),
        scenario.configuration.threads,
        scenario.configuration.executors(),
        trial.cores,
        show_bytes(trial.memory_bytes as u64),
        show_seconds(trial.latency_p99_ms / 1e3)
    )
}
