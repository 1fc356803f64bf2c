//! Starts and stops brokers. Dropping a [`Broker`] stops it and removes its folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use super::distribution::Distribution;
use crate::Result;
use crate::cache::cache_folder;
use crate::process::{capture, shell};
use crate::servers::UNTIL_INPUT_CLOSES;

const CLUSTER_ID: &str = "T3JpZW50U3RyZWFtVGVzdA";
const SETTINGS: &str = "server.properties";
const LOG: &str = "broker.log";
const PID: &str = "broker.pid";
const STARTED: &str = "Kafka Server started";
/// A broker that was killed is not let in again until its old session has expired.
const SHORT_SESSION: [&str; 4] =
    ["--override", "broker.session.timeout.ms=4000", "--override", "broker.heartbeat.interval.ms=500"];
/// A broker that lives for minutes would never earn back the time of Java's optimising compiler.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1";
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Broker {
    /// `None` while it is down.
    child: Option<Child>,
    folder: PathBuf,
    port: u16,
}

/// What a broker has beyond the usual.
#[derive(Default)]
pub(super) struct Extras {
    pub settings: String,
    /// As Kafka's `--add-scram` takes it.
    pub scram_user: Option<String>,
    /// The ports in `settings`, which are held until it starts.
    pub _reserved: Vec<TcpListener>,
}

impl Broker {
    /// On a free port. It cannot outlive this process.
    pub fn start_temporary(distribution: &Distribution) -> Result<Self> {
        Self::start_with(distribution, Extras::default())
    }

    pub(super) fn start_with(distribution: &Distribution, extras: Extras) -> Result<Self> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let folder = env::temp_dir().join(format!("orientstream-kafka-{}-{number}", std::process::id()));
        let mut broker = Self::format(distribution, folder, 0, extras)?;
        broker.launch(&mut tied(&server(distribution, &broker.folder)))?;
        Ok(broker)
    }

    /// Ends it as a crash would, and keeps its data.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Kills it if it is running, and starts it on the same port with its data.
    pub fn restart(&mut self, distribution: &Distribution) -> Result<()> {
        self.kill();
        self.launch(&mut tied(server(distribution, &self.folder).args(SHORT_SESSION)))
    }

    /// It runs until it is stopped or killed. One that is running is left as it is, and one that was killed
    /// gets its data back.
    pub fn start_lasting(distribution: &Distribution, port: u16) -> Result<()> {
        let folder = lasting_folder(port)?;
        if running_in(&folder).is_some() {
            return Ok(());
        }
        let mut command = server(distribution, &folder);
        let mut broker = if folder.join(PID).exists() {
            command.args(SHORT_SESSION);
            Self { child: None, folder, port }
        } else {
            Self::format(distribution, folder, port, Extras::default())?
        };
        broker.launch(command.stdin(Stdio::null()))?;
        mem::forget(broker);
        Ok(())
    }

    /// Keeps its data, and says whether one was running.
    pub fn kill_lasting(port: u16) -> Result<bool> {
        let folder = lasting_folder(port)?;
        let Some(pid) = running_in(&folder) else { return Ok(false) };
        capture(&mut shell(&format!("kill -9 {pid}")))?;
        // A dying process loses its command line before its sockets.
        let is_free = || TcpListener::bind(("127.0.0.1", port)).is_ok();
        wait_until("the broker to stop", || Ok(running_in(&folder).is_none() && is_free()))?;
        Ok(true)
    }

    /// Discards its data, and says whether one was running.
    pub fn stop_lasting(port: u16) -> Result<bool> {
        let was_running = Self::kill_lasting(port)?;
        let _ = fs::remove_dir_all(lasting_folder(port)?);
        Ok(was_running)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn format(distribution: &Distribution, folder: PathBuf, port: u16, extras: Extras) -> Result<Self> {
        let clients = TcpListener::bind(("127.0.0.1", port))
            .map_err(|error| format!("cannot listen on port {port}: {error}. Choose another with --port"))?;
        let controller = TcpListener::bind(("127.0.0.1", 0))?;
        let broker = Self { child: None, folder, port: clients.local_addr()?.port() };
        format_store(distribution, &broker.folder, [broker.port, controller.local_addr()?.port()], &extras)?;
        Ok(broker)
    }

    fn launch(&mut self, command: &mut Command) -> Result<()> {
        eprintln!("Starting Kafka on {}", self.address());
        let log = File::create(self.folder.join(LOG))?;
        command.current_dir(&self.folder).stdout(log.try_clone()?).stderr(log).process_group(0);
        let pid = self.child.insert(command.spawn()?).id();
        fs::write(self.folder.join(PID), pid.to_string())?;
        wait_until("the broker to start", || self.has_started())
            .map_err(|error| format!("{error}. Its log:\n{}", self.log()).into())
    }

    fn has_started(&mut self) -> Result<bool> {
        match self.child.as_mut().ok_or("the broker is down")?.try_wait()? {
            Some(status) => Err(format!("the broker ended ({status})").into()),
            None => Ok(self.log().contains(STARTED)),
        }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join(LOG)).unwrap_or_default()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn server(distribution: &Distribution, folder: &Path) -> Command {
    let mut command = distribution.java("kafka.Kafka");
    command.arg(folder.join(SETTINGS));
    command
}

/// `java` in a form that ends with this process.
fn tied(java: &Command) -> Command {
    let mut command = shell(UNTIL_INPUT_CLOSES);
    command.arg("sh").arg(java.get_program()).arg(QUICK_START).args(java.get_args()).stdin(Stdio::piped());
    command
}

fn format_store(
    distribution: &Distribution,
    folder: &Path,
    [port, controller_port]: [u16; 2],
    extras: &Extras,
) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    let settings = [include_str!("server.properties"), &extras.settings]
        .concat()
        .replace("{port}", &port.to_string())
        .replace("{controller_port}", &controller_port.to_string());
    fs::write(folder.join(SETTINGS), settings)?;
    let mut tool = distribution.java("kafka.tools.StorageTool");
    tool.current_dir(folder).args(["format", "--cluster-id", CLUSTER_ID, "--config", SETTINGS]);
    capture(tool.args(extras.scram_user.iter().flat_map(|user| ["--add-scram", user])))?;
    Ok(())
}

fn lasting_folder(port: u16) -> Result<PathBuf> {
    Ok(cache_folder()?.join(format!("broker-{port}")))
}

/// The broker's process id. The command line is checked, because after a reboot the id may be another's.
fn running_in(folder: &Path) -> Option<u32> {
    let pid: u32 = fs::read_to_string(folder.join(PID)).ok()?.parse().ok()?;
    let command_line = fs::read_to_string(format!("/proc/{pid}/cmdline"))
        .or_else(|_| capture(&mut shell(&format!("ps -ww -o args= -p {pid}"))));
    command_line.ok()?.contains(&*folder.join(SETTINGS).to_string_lossy()).then_some(pid)
}

fn wait_until(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !done()? {
        if Instant::now() > deadline {
            return Err(format!("waited {PATIENCE:?} for {what}").into());
        }
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
