//! `serve` and `sidecar`, which stay up until they are told to stop.

use std::fs::DirBuilder;
use std::io::IsTerminal;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use clap::Args;
use orientstream_components::Confinement;
use orientstream_server::{Log, Server, Settings, attend_all};

use crate::exit::Exit;
use crate::listen::ListenArguments;
use crate::remote::ServerArguments;
use crate::stopping::stop_signals;
use crate::stores::{DATABASE, StoreLocation};

#[derive(Args)]
pub struct ServeArguments {
    /// Keep the topologies, their checkpoints and the record of changes here
    #[arg(long, value_name = "DIR", default_value = "orientstream-state")]
    state_dir: PathBuf,
    /// Keep samples, decisions and models in postgres://… or sqlite://FILE, and not in the state folder
    #[arg(long, value_name = "URL", env = "ORIENTSTREAM_STORE", hide_env_values = true)]
    store: Option<String>,
    /// Post each alarm, and its clearing, to this URL
    #[arg(long, value_name = "URL", env = "ORIENTSTREAM_WEBHOOK", hide_env_values = true)]
    webhook: Option<String>,
    /// Leave the tuning to `orientstream sidecar`
    #[arg(long)]
    no_sidecar: bool,
    /// Let manifests use this folder, in place of the working directory; may be repeated
    #[arg(long, value_name = "DIR")]
    allow_dir: Vec<PathBuf>,
    /// Let manifests read this variable, or with PREFIX* all that start so; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// Let manifests start programs, which can do all that the server's user can
    #[arg(long)]
    allow_programs: bool,
    #[command(flatten)]
    listen: ListenArguments,
}

#[derive(Args)]
pub struct SidecarArguments {
    /// What the server calls this sidecar; by default its process id
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    server: ServerArguments,
}

pub fn serve(arguments: &ServeArguments, json: bool) -> Result<(), Exit> {
    let (listening, log, mut signals) = (arguments.listen.or_usual()?, log(json), stop_signals()?);
    let folder = &arguments.state_dir;
    if folder.to_string_lossy().contains("://") {
        return Err(Exit::Usage("a server's `--state-dir` is a folder, not a URL".into()));
    }
    // Checkpoints and dead letters hold records.
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(|error| Exit::Usage(format!("cannot make the folder {}: {error}", folder.display())))?;
    let state_dir = resolved(folder)?;
    let location = given(arguments.store.as_deref()).map(StoreLocation::parse).transpose()?;
    let location = location.unwrap_or_else(|| StoreLocation::File(state_dir.join(DATABASE)));
    let store = location.open().map_err(Exit::Usage)?;
    let confinement = confinement(arguments, &state_dir, location.file())?;
    if arguments.allow_dir.is_empty() && confinement.folders.iter().any(|it| it.parent().is_none()) {
        log.write(
            None,
            "warning",
            "it was started in /, so manifests may use every folder; give `--allow-dir`",
        );
    }
    raise_open_file_limit();
    let (has_sidecar, webhook) =
        (!arguments.no_sidecar, given(arguments.webhook.as_deref()).map(str::to_owned));
    let settings = Settings { listening, state_dir, store, confinement, has_sidecar, webhook, log };
    let server = Server::start(settings).map_err(Exit::Usage)?;
    log.write(None, "listening", &format!("the console is at {}", server.url));

    signals.forever().next();
    log.write(
        None,
        "stopping",
        "stopping: each topology finishes what it has read. Signal again to give that up",
    );
    std::thread::spawn(move || signals.forever().next().map(|_| std::process::exit(1)));
    server.shut_down();
    Ok(())
}

/// It holds nothing that a signal could lose, so it catches none.
pub fn sidecar(arguments: &SidecarArguments, json: bool) -> Result<(), Exit> {
    let name = arguments.name.clone().unwrap_or_else(|| format!("process {}", std::process::id()));
    raise_open_file_limit();
    Err(attend_all(&arguments.server.client()?, &name, log(json)).into())
}

/// A service's template often sets a variable to nothing.
fn given(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|it| !it.is_empty())
}

/// Whatever collects a log wants its fields.
fn log(json: bool) -> Log {
    if json || !std::io::stderr().is_terminal() { Log::Json } else { Log::Text }
}

fn confinement(
    arguments: &ServeArguments,
    state_dir: &Path,
    database: Option<&Path>,
) -> Result<Confinement, Exit> {
    let usual = [PathBuf::from(".")];
    let folders = if arguments.allow_dir.is_empty() { &usual[..] } else { &arguments.allow_dir };
    let folders = folders.iter().map(|folder| resolved(folder)).collect::<Result<Vec<_>, _>>()?;
    // The kernel's folders would give away the server's environment, and its open files.
    let mut private = Vec::from(["/proc", "/sys", "/dev"].map(PathBuf::from));
    private.push(state_dir.to_owned());
    for file in arguments.listen.files() {
        private.push(resolved(file)?);
    }
    if let Some(file) = database.map(resolved).transpose()? {
        private.extend(["", "-wal", "-shm", "-journal"].map(|ending| {
            let mut name = file.clone().into_os_string();
            name.push(ending);
            PathBuf::from(name)
        }));
    }
    private.extend(std::env::current_exe());
    let variables = arguments.allow_env.clone();
    Ok(Confinement { folders, private, variables, may_start_programs: arguments.allow_programs })
}

fn resolved(path: &Path) -> Result<PathBuf, Exit> {
    path.canonicalize().map_err(|error| Exit::Usage(format!("cannot use {}: {error}", path.display())))
}

/// The usual soft limit of 1,024 is too low for hundreds of topologies.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 65_536;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(ENOUGH).min(ENOUGH);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
