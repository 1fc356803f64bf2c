//! What a server's topologies share. They write their history through one thread, so none waits for the database.

use std::sync::mpsc::{RecvTimeoutError, SyncSender, channel, sync_channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use orientstream_runtime::machine;
use orientstream_sidecar::{Commons, Store};
use parking_lot::Mutex;

use crate::changes::ChangeLog;
use crate::log::Log;
use crate::outputs::Outputs;
use crate::webhook::Webhook;

const MOST_WAITING_WRITES: usize = 4096;
/// With nothing to write, or during an outage, the database is asked this often whether it is there.
const BETWEEN_PROBES: Duration = Duration::from_secs(2);
const LONGEST_FLUSH: Duration = Duration::from_secs(5);
/// A file that another process had locked for a moment is no outage.
const FAILURES_BEFORE_ALARM: u32 = 3;

type Write = Box<dyn FnOnce(&Store) -> Result<(), String> + Send>;

pub struct Services {
    pub store: Store,
    pub commons: Commons,
    pub changes: ChangeLog,
    pub outputs: Outputs,
    pub log: Log,
    pub has_sidecar: bool,
    webhook: Option<Webhook>,
    writes: SyncSender<Write>,
    /// The writes that have failed in a row, and the last one's reason.
    failures: Mutex<(u32, String)>,
}

impl Services {
    pub fn start(
        store: Store,
        changes: ChangeLog,
        webhook: Option<Webhook>,
        has_sidecar: bool,
        log: Log,
    ) -> Arc<Self> {
        let ((writes, waiting), commons) =
            (sync_channel::<Write>(MOST_WAITING_WRITES), Commons::new(machine()));
        let (outputs, failures) = Default::default();
        let services =
            Arc::new(Self { store, commons, changes, outputs, log, has_sidecar, webhook, writes, failures });
        let writer: Weak<Self> = Arc::downgrade(&services);
        std::thread::spawn(move || {
            let mut probed = Instant::now();
            loop {
                let write = match waiting.recv_timeout(BETWEEN_PROBES) {
                    Ok(write) => write,
                    Err(RecvTimeoutError::Timeout) => Box::new(Store::probe),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                let Some(services) = writer.upgrade() else { return };
                if services.store.outage().is_some() && probed.elapsed() > BETWEEN_PROBES {
                    let _ = services.store.probe();
                    probed = Instant::now();
                }
                services.follow(write(&services.store));
            }
        });
        services
    }

    /// It is dropped if it fails, or if too many are waiting.
    pub fn write_later(&self, write: impl FnOnce(&Store) -> Result<(), String> + Send + 'static) {
        let _ = self.writes.try_send(Box::new(write));
    }

    /// Waits a while for the writes so far.
    pub fn flush(&self) {
        let (done, flushed) = channel();
        self.write_later(move |store| {
            let settled = store.settle();
            let _ = done.send(());
            settled
        });
        let _ = flushed.recv_timeout(LONGEST_FLUSH);
    }

    pub fn store_outage(&self) -> Option<String> {
        let (count, why) = &*self.failures.lock();
        self.store.outage().or_else(|| (*count >= FAILURES_BEFORE_ALARM).then(|| why.clone()))
    }

    /// `event` is `alarm` or `cleared`.
    pub fn call_webhook(&self, topology: Option<&str>, event: &str, alarm: &str, message: &str) {
        self.webhook.iter().for_each(|webhook| webhook.send(topology, event, alarm, message));
    }

    fn follow(&self, outcome: Result<(), String>) {
        let mut failures = self.failures.lock();
        let was_down = failures.0 >= FAILURES_BEFORE_ALARM;
        *failures = outcome.map_or_else(|why| (failures.0.saturating_add(1), why), |()| Default::default());
        let (event, message) = match (was_down, failures.0 >= FAILURES_BEFORE_ALARM) {
            (false, true) => {
                ("alarm", format!("topologies run on, but their history is not being stored: {}", failures.1))
            }
            (true, false) => ("cleared", "history is being stored again".to_owned()),
            _ => return,
        };
        self.log.write(None, event, &message);
        self.call_webhook(None, event, "store_down", &message);
    }
}
