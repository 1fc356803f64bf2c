//! `worker` and `cluster`: one topology on many processes.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use orientstream_cluster::{
    Beginning, ByHand, Children, Fleet, Job, Kubernetes, Launcher, Probes, Processes, Run, Runs, Worker,
    default_name,
};
use orientstream_components::Taps;
use orientstream_runtime::{Context, Failure, Notify, Resume, StateLocation, Stop};
use orientstream_server::Guest;
use orientstream_sidecar::Event;
use orientstream_spec::Tunable;
use serde_json::json;

use crate::cli::{ManifestArguments, setting, state_location};
use crate::exit::Exit;
use crate::lessons::{Lessons, open_database};
use crate::listen::{ListenArguments, address};
use crate::log::{printable, show_event, to_stderr, to_stdout};
use crate::savepoint;
use crate::stopping::stop_signals;
use crate::supervised::tune;

#[derive(Args)]
pub struct SharedArguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// The folder or s3://BUCKET/PREFIX that all workers share
    #[arg(long, value_name = "DIR_OR_URL", value_parser = state_location())]
    state_dir: StateLocation,
}

#[derive(Args)]
pub struct JoinArguments {
    #[command(flatten)]
    shared: SharedArguments,
    /// The pieces that workers share, and so the most that can be of use; fixed until a drain
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    partitions: Option<u32>,
    /// When the first worker begins: a savepoint's name, or OTHER_STATE/savepoints/NAME
    #[arg(long, value_name = "NAME")]
    from_savepoint: Option<PathBuf>,
    /// Let a component give up the state in that savepoint which it cannot resume
    #[arg(long, value_name = "ID", requires = "from_savepoint")]
    drop_state: Vec<String>,
    /// How long a worker may be silent before others take its partitions
    #[arg(long, value_name = "D", default_value = "10s", value_parser = session_timeout)]
    session_timeout: Duration,
    /// Answer /live and /ready at HOST:PORT
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    probes: Option<SocketAddr>,
}

#[derive(Args)]
pub struct WorkerArguments {
    #[command(flatten)]
    join: JoinArguments,
    /// What the console calls it; by default the host and the process id
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Be the sidecar of all workers, and start as many as the load needs: by default as processes here
    Run(Box<SidecarArguments>),
    /// Stop the workers, finish what is on its way between them, and leave a savepoint
    Drain(DrainArguments),
    /// Stop the workers, and discard their state and their topics
    Remove(SharedArguments),
}

#[derive(Args)]
pub struct SidecarArguments {
    #[command(flatten)]
    join: JoinArguments,
    /// Scale this StatefulSet in place of starting processes
    #[arg(long, value_name = "STATEFULSET")]
    kubernetes: Option<String>,
    /// Start no workers, and tune those that are there
    #[arg(long, conflicts_with = "kubernetes")]
    by_hand: bool,
    #[command(flatten)]
    listen: ListenArguments,
}

#[derive(Args)]
pub struct DrainArguments {
    #[command(flatten)]
    shared: SharedArguments,
    /// The name of the savepoint
    #[arg(long, value_name = "NAME")]
    savepoint: String,
}

fn session_timeout(text: &str) -> Result<Duration, String> {
    let is_usable = |it: &Duration| (1..=300).contains(&it.as_secs());
    Some(setting::<Duration>(text)?).filter(is_usable).ok_or_else(|| "write from 1s to 5m".to_owned())
}

/// What each of these commands opens first.
struct Opened {
    job: Job,
    runs: Arc<Runs>,
    /// Its `abort` is requested by a signal.
    context: Context,
    started: Instant,
}

impl Opened {
    /// Warnings begin with `speaker`.
    fn of(arguments: &SharedArguments, speaker: String, json: bool) -> Result<Self, Exit> {
        let job = Job::load(&arguments.manifest.manifest, &arguments.manifest.set).map_err(Exit::Manifest)?;
        let (started, secrets) = (Instant::now(), job.secrets.clone());
        let warn: Notify = Arc::new(move |message| {
            let message = printable(&format!("{speaker}{}", secrets.mask(message)));
            to_stderr(&show_event(
                &Event::Warning { at_seconds: started.elapsed().as_secs_f64(), message },
                json,
            ));
        });
        let (runs, context) =
            (Runs::open(&arguments.state_dir)?, Context::outside(job.name(), Stop::default(), warn));
        Ok(Self { job, runs: Arc::new(runs), context, started })
    }

    fn exit(&self, failure: &Failure) -> Exit {
        Exit::of(failure, &self.job.secrets)
    }

    /// A first signal stops it in good order. A second ends it at once, and is passed on to `children`.
    fn join(&self, arguments: &JoinArguments, probes: &Probes, children: Children) -> Result<Run, Exit> {
        let (mut signals, Context { abort, notify, .. }) = (stop_signals()?, self.context.clone());
        std::thread::spawn(move || {
            signals.forever().next();
            children.are_there().then(|| notify("stopping: each worker takes a last checkpoint"));
            abort.request();
            signals.forever().next();
            children.terminate();
            // Nothing is lost by it: the next owner goes on from the last checkpoint.
            std::process::exit(1);
        });
        arguments.probes.map_or(Ok(()), |address| probes.listen(address))?;
        let from = arguments.from_savepoint.as_deref();
        let savepoint =
            from.map(|written| savepoint::locate(written, &arguments.shared.state_dir)).transpose()?;
        let resume = Resume { savepoint, drop_state: arguments.drop_state.clone(), shard: None };
        let beginning = Beginning { partitions: arguments.partitions, resume };
        self.runs.join(&self.job, &beginning, &self.context).map_err(|failure| self.exit(&failure))
    }
}

pub fn worker(WorkerArguments { join, name }: &WorkerArguments, json: bool) -> Result<(), Exit> {
    let (name, probes) = (name.clone().unwrap_or_else(default_name), Probes::default());
    let opened = Opened::of(&join.shared, format!("worker `{name}`: "), json)?;
    let (run, Opened { job, runs, context, started }) =
        (opened.join(join, &probes, Children::default())?, &opened);
    let (own, started, all) = (name.clone(), *started, run.partitions);
    let on_assignment = Box::new(move |partitions: &[u32]| {
        let at_seconds = started.elapsed().as_secs_f64();
        to_stderr(&match json {
            true => json!({"event": "assigned", "at_seconds": at_seconds, "worker": own, "partitions": partitions}).to_string(),
            false => printable(&format!("[{at_seconds:6.1}s] worker `{own}` has the partitions {partitions:?} of {all}")),
        });
    });
    let (stop, warn, session_timeout) = (context.abort.clone(), context.notify.clone(), join.session_timeout);
    let worker = Worker { name, session_timeout, stop, probes, warn, on_assignment };
    worker.work(job.clone(), runs.clone(), run).map_err(|failure| opened.exit(&failure))
}

pub fn cluster(command: &ClusterCommand, json: bool) -> Result<(), Exit> {
    let shared = match command {
        ClusterCommand::Run(arguments) => return sidecar(arguments, json),
        ClusterCommand::Drain(DrainArguments { shared, .. }) | ClusterCommand::Remove(shared) => shared,
    };
    if let Some(folder) = shared.state_dir.folder().filter(|folder| !folder.is_dir()) {
        return Err(Exit::Usage(format!("there is no folder {}", folder.display())));
    }
    let opened = Opened::of(shared, String::new(), json)?;
    let Opened { job, runs, context, .. } = &opened;
    let outcome = match command {
        ClusterCommand::Drain(DrainArguments { savepoint: name, .. }) => {
            orientstream_cluster::drain(runs, job, name, context).map(|it| (json!(it), savepoint::show(&it)))
        }
        _ => orientstream_cluster::remove(runs, job, context).map(|()| {
            let name = job.name();
            (json!({"removed": name}), format!("removed the workers' checkpoints and topics of `{name}`"))
        }),
    };
    let (as_json, as_text) = outcome.map_err(|failure| opened.exit(&failure))?;
    to_stdout(&if json { as_json.to_string() } else { as_text });
    Ok(())
}

fn launcher(
    SidecarArguments { join, kubernetes, by_hand, .. }: &SidecarArguments,
    children: Children,
    json: bool,
) -> Result<Box<dyn Launcher>, Exit> {
    if let Some(stateful_set) = kubernetes {
        return Ok(Box::new(Kubernetes::connect(stateful_set)?));
    } else if *by_hand {
        return Ok(Box::new(ByHand));
    }
    let SharedArguments { manifest, state_dir } = &join.shared;
    let state_dir: OsString = state_dir.folder().map_or(state_dir.to_string().into(), Into::into);
    let timeout = format!("--session-timeout={}ms", join.session_timeout.as_millis());
    let mut words = vec![
        "worker".into(),
        std::path::absolute(&manifest.manifest)
            .ok()
            .filter(|it| it.is_file())
            .unwrap_or(manifest.manifest.clone())
            .into(),
    ];
    words.extend([OsString::from_iter(["--state-dir=".into(), state_dir]), timeout.into()]);
    words.extend(manifest.set.iter().map(|(name, value)| format!("--set={name}={value}").into()));
    words.extend(json.then(|| "--json".into()));
    let program = std::env::current_exe()
        .map_err(|error| Exit::Failed(format!("cannot find this program: {error}")))?;
    Ok(Box::new(Processes::new(program, words, children)))
}

fn sidecar(arguments: &SidecarArguments, json: bool) -> Result<(), Exit> {
    let (listening, probes, children) =
        (arguments.listen.if_asked()?, Probes::default(), Children::default());
    let (opened, launcher) = (
        Opened::of(&arguments.join.shared, String::new(), json)?,
        launcher(arguments, children.clone(), json)?,
    );
    let (run, Opened { job, runs, context, started }) =
        (opened.join(&arguments.join, &probes, children)?, &opened);
    let location = &arguments.join.shared.state_dir;
    let database = open_database(Some(location), &*context.notify)?;
    let (console, started) = (Arc::new(OnceLock::<Guest>::new()), *started);
    let (shown, print, prints_workers) = (console.clone(), context.notify.clone(), !launcher.owns_workers());
    // Workers that it starts write to the same terminal.
    let warn: Notify = Arc::new(move |message| {
        let event =
            Event::Warning { at_seconds: started.elapsed().as_secs_f64(), message: message.to_owned() };
        shown.get().inspect(|console| console.show(&event));
        (prints_workers || !message.starts_with("worker `")).then(|| print(message));
    });
    let gathered =
        Fleet::gather((job.clone(), runs.clone(), run), launcher, (context.abort.clone(), probes), warn);
    let Some(fleet) = gathered.map_err(|failure| opened.exit(&failure))? else { return Ok(()) };
    let on_event = Arc::new(move |event: &Event| to_stderr(&show_event(event, json)));
    if let Some(listening) = listening {
        let known = (fleet.describe(), job.secrets.clone(), Taps::default());
        match Guest::listen(listening, known, database.clone(), location.folder(), on_event.clone()) {
            Ok(guest) => on_event(&Event::Listening {
                at_seconds: 0.0,
                url: console.get_or_init(|| guest).url().to_owned(),
            }),
            Err(why) => return fleet.disband().map_err(Exit::from).and(Err(Exit::Usage(why))),
        }
    }
    std::thread::scope(|scope| {
        if location.folder().is_none() {
            let (lessons, sampled) =
                (Lessons::recall(runs.store(), fleet.describe(), &database), fleet.clone());
            scope.spawn(move || lessons.follow(sampled));
        }
        match console.get() {
            Some(console) => console.watch(Box::new(fleet.clone())),
            None => tune(fleet.clone(), database, &*on_event, &*context.notify),
        }
        // The workers are still looked after if the tuner has failed.
        while context.abort.sleep(Duration::from_secs(60)) {}
    });
    fleet.disband().map_err(|failure| opened.exit(&failure))
}
