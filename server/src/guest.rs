//! A console for one topology that its own process runs: that of `run`, `cluster run` or `demo`.

use std::path::Path;
use std::sync::Arc;

use orientstream_components::Taps;
use orientstream_runtime::Plan;
use orientstream_sidecar::{Event, Store};
use orientstream_spec::manifest::Secrets;
use orientstream_spec::{Description, Running};

use crate::api::Phase;
use crate::changes::ChangeLog;
use crate::hosted::{Echo, Hosted};
use crate::services::Services;
use crate::web::Listener;
use crate::{Listening, Log, Server};

#[derive(Clone)]
pub struct Guest {
    server: Arc<Server>,
    hosted: Arc<Hosted>,
    taps: Taps,
}

impl Guest {
    /// Its sidecar's events go to `echo`.
    pub fn listen(
        listening: Listening,
        (topology, secrets, taps): (Description, Secrets, Taps),
        store: Store,
        state_dir: Option<&Path>,
        echo: Echo,
    ) -> Result<Self, String> {
        let (listener, file) =
            (Listener::bind(listening)?, state_dir.map(|folder| folder.join("changes.jsonl")));
        let changes = ChangeLog::open(file.as_deref(), Log::Silent)
            .map_err(|error| format!("cannot keep changes: {error}"))?;
        let server = Server::new(&listener, Services::start(store, changes, None, true, Log::Silent), None);
        let name = topology.name.clone();
        let hosted =
            Hosted::new(name.clone(), server.services.clone(), state_dir.map(Path::to_owned), Some(echo));
        hosted.describe_as(topology, secrets, taps.clone());
        hosted.recall();
        hosted.enter(Phase::Starting, None);
        server.topologies.lock().insert(name, hosted.clone());
        listener.serve(server.clone())?;
        Ok(Self { server, hosted, taps })
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Before each start.
    pub fn prepare(&self, plan: &mut Plan) {
        self.taps.attach(plan);
    }

    /// Shows an event that is not its sidecar's.
    pub fn show(&self, event: &Event) {
        self.hosted.note_event(event);
    }

    /// Tunes the topology and shows it, until it ends.
    pub fn watch(&self, handle: Box<dyn Running>) {
        self.hosted.go_live(handle.another(), None);
        self.hosted.watch(handle);
        self.hosted.enter(Phase::Stopping, None);
        self.server.services.flush();
    }

    /// It has failed, and will start again.
    pub fn show_restart(&self, failure: String) {
        self.hosted.enter(Phase::Restarting, Some(failure));
    }
}
