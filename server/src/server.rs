//! The topologies of one server, from its start to its shutdown.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use orientstream_components::Confinement;
use orientstream_runtime::Ending;
use orientstream_spec::manifest::suggest;
use parking_lot::Mutex;

use crate::Settings;
use crate::api::{Phase, Refusal, Topologies};
use crate::changes::ChangeLog;
use crate::hosted::{Hosted, Planning};
use crate::services::Services;
use crate::submission::{self, Submission, Wish};
use crate::web::Listener;
use crate::webhook::Webhook;

pub const MOST_TOPOLOGIES: usize = 500;
/// The folder, in a server's state folder, that has one for each topology.
pub const TOPOLOGIES: &str = "topologies";
/// A server that was killed a moment ago may not have let go yet.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub struct Server {
    /// Where it listens.
    pub url: String,
    pub(crate) services: Arc<Services>,
    /// `None` where it only shows the topology of a `run`.
    pub(crate) home: Option<Home>,
    pub(crate) topologies: Mutex<BTreeMap<String, Arc<Hosted>>>,
    /// Those that an operator is changing.
    changing: Mutex<BTreeSet<String>>,
    is_stopping: AtomicBool,
}

pub(crate) struct Home {
    topologies: PathBuf,
    pub working_folder: PathBuf,
    pub confinement: Arc<Confinement>,
    _lock: File,
}

impl Home {
    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.topologies.join(name)
    }
}

/// The right to change one topology, until it is dropped.
pub(crate) struct Turn<'a>(&'a Server, String);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.changing.lock().remove(&self.1);
    }
}

impl Server {
    /// Returns once it listens. The topologies that were running are starting again by then.
    pub fn start(settings: Settings) -> Result<Arc<Self>, String> {
        let Settings { listening, state_dir, store, confinement, has_sidecar, webhook, log } = settings;
        let cannot = |error| format!("cannot use {}: {error}", state_dir.display());
        let (_lock, topologies) = (lock(&state_dir)?, state_dir.join(TOPOLOGIES));
        let listener = Listener::bind(listening)?;
        fs::create_dir_all(&topologies).map_err(cannot)?;
        let changes = ChangeLog::open(Some(&state_dir.join("changes.jsonl")), log).map_err(cannot)?;
        let webhook = webhook.map(|url| Webhook::start(&url, log)).transpose()?;
        let working_folder =
            std::env::current_dir().map_err(|error| format!("no working directory: {error}"))?;
        let home = Home { topologies, working_folder, confinement: Arc::new(confinement), _lock };
        let folders = fs::read_dir(&home.topologies).map_err(cannot)?.flatten();
        let names = folders.filter(|it| it.path().join(submission::FILE).exists());
        let names = Vec::from_iter(names.filter_map(|folder| folder.file_name().into_string().ok()));
        let server =
            Self::new(&listener, Services::start(store, changes, webhook, has_sidecar, log), Some(home));
        names.into_iter().for_each(|name| server.bring_back(name));
        listener.serve(server.clone())?;
        Ok(server)
    }

    pub(crate) fn new(listener: &Listener, services: Arc<Services>, home: Option<Home>) -> Arc<Self> {
        let (topologies, changing, is_stopping) = Default::default();
        Arc::new(Self { url: listener.url.clone(), services, home, topologies, changing, is_stopping })
    }

    /// One that cannot be read is listed as failed, and keeps no other from starting.
    fn bring_back(&self, name: String) {
        let Some(home) = &self.home else { return };
        let (read, hosted) = (Submission::read(&home.folder_of(&name)), self.host(&name));
        let submission = match read {
            Ok(submission) => submission,
            Err(why) => {
                hosted.fail(&why);
                return hosted.enter(Phase::Failed, Some(why));
            }
        };
        hosted.adopt(submission.clone());
        let settled = hosted.clone();
        self.services.write_later(move |_| settled.expire_recommendations().map_err(|refusal| refusal.error));
        if submission.wish == Wish::Active {
            return hosted.start(home.confinement.clone());
        }
        // Its secrets must be known before its dead letters are shown.
        let planning =
            Planning { definition: &submission.definition, confinement: &home.confinement, overwrite: false };
        if let Ok(Ok(loaded)) = planning.load(None) {
            let _ = self.services.outputs.claim(&loaded.plan, &submission.definition.folder);
            hosted.describe_as(loaded.plan.describe(), loaded.secrets, loaded.taps);
        }
        hosted.enter(if submission.wish == Wish::Finished { Phase::Finished } else { Phase::Inactive }, None);
    }

    /// Lists a new topology.
    pub(crate) fn host(&self, name: &str) -> Arc<Hosted> {
        let folder = self.home.as_ref().map(|home| home.folder_of(name));
        let hosted = Hosted::new(name.to_owned(), self.services.clone(), folder, None);
        hosted.recall();
        self.topologies.lock().insert(name.to_owned(), hosted.clone());
        hosted
    }

    /// Stops every topology with a checkpoint. Those that were running will run again at the next start.
    pub fn shut_down(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        let (all, since) = (self.all(), Instant::now());
        all.iter().for_each(|hosted| hosted.begin_stop(Ending::Stopped));
        all.iter().for_each(|hosted| _ = hosted.await_stop(since));
        self.services.flush();
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Hosted>> {
        self.topologies.lock().values().cloned().collect()
    }

    pub(crate) fn list(&self) -> Topologies {
        let topologies = self.all().iter().map(|hosted| hosted.summary()).collect();
        Topologies { topologies, store_outage: self.services.store_outage() }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Arc<Hosted>, Refusal> {
        let topologies = self.topologies.lock();
        topologies.get(name).cloned().ok_or_else(|| {
            Refusal::missing(format!(
                "there is no topology `{name}`. {}",
                suggest("The server has", name, topologies.keys())
            ))
        })
    }

    pub(crate) fn home(&self) -> Result<&Home, Refusal> {
        let why =
            "this server only shows one run; submitting, starting and stopping take `orientstream serve`";
        self.home.as_ref().ok_or_else(|| Refusal::conflict(why))
    }

    pub(crate) fn take_turn(&self, name: &str) -> Result<Turn<'_>, Refusal> {
        if self.is_stopping() {
            return Err(Refusal::unavailable("the server is shutting down"));
        }
        match self.changing.lock().insert(name.to_owned()) {
            true => Ok(Turn(self, name.to_owned())),
            false => {
                Err(Refusal::conflict(format!("another change to `{name}` is under way; try again shortly")))
            }
        }
    }
}

fn lock(state_dir: &Path) -> Result<File, String> {
    let folder = state_dir.display();
    if state_dir.join("checkpoints").is_dir() {
        return Err(format!(
            "{folder} is the state of a `run`. To serve that topology, move it to STATE/{TOPOLOGIES}/NAME"
        ));
    }
    let file =
        File::create(state_dir.join("lock")).map_err(|error| format!("cannot write to {folder}: {error}"))?;
    let deadline = Instant::now() + LOCK_PATIENCE;
    while let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        if Instant::now() > deadline {
            return Err(format!(
                "another process is using {folder}. Stop it, or give `--state-dir` another folder"
            ));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(file)
}
