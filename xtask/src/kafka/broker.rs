//! Starts and stops brokers. Dropping a [`Broker`] stops it and removes its folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use super::distribution::Distribution;
use crate::Result;
use crate::cache::cache_folder;
use crate::process::{capture, shell};

const CLUSTER_ID: &str = "T3JpZW50U3RyZWFtVGVzdA";
const SETTINGS: &str = "server.properties";
const LOG: &str = "broker.log";
const PID: &str = "broker.pid";
const STARTED: &str = "Kafka Server started";
const PATIENCE: Duration = Duration::from_secs(180);

/// Runs its arguments until standard input closes, which it does however the parent ends.
/// `kill 0` reaches only the process group that was made for the broker.
const UNTIL_INPUT_CLOSES: &str = r#"exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@""#;

pub struct Broker {
    child: Child,
    folder: PathBuf,
    port: u16,
}

impl Broker {
    /// On a free port. It cannot outlive this process.
    pub fn start_temporary(distribution: &Distribution) -> Result<Self> {
        let folder = env::temp_dir().join(format!("orientstream-kafka-{}", std::process::id()));
        let java = server(distribution, &folder);
        let mut command = shell(UNTIL_INPUT_CLOSES);
        command.arg("sh").arg(java.get_program()).args(java.get_args()).stdin(Stdio::piped());
        Self::start(distribution, command, folder, 0)
    }

    /// It runs until [`Broker::stop_lasting`]. One that is already running is left as it is.
    pub fn start_lasting(distribution: &Distribution, port: u16) -> Result<()> {
        let folder = lasting_folder(port)?;
        if running_in(&folder).is_none() {
            let mut command = server(distribution, &folder);
            command.stdin(Stdio::null());
            mem::forget(Self::start(distribution, command, folder, port)?);
        }
        Ok(())
    }

    /// Says whether one was running.
    pub fn stop_lasting(port: u16) -> Result<bool> {
        let folder = lasting_folder(port)?;
        let pid = running_in(&folder);
        if let Some(pid) = pid {
            // Its data is about to be removed, so a clean shutdown would only take longer.
            capture(&mut shell(&format!("kill -9 {pid}")))?;
            wait_until("the broker to stop", || Ok(running_in(&folder).is_none()))?;
        }
        let _ = fs::remove_dir_all(folder);
        Ok(pid.is_some())
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn start(distribution: &Distribution, mut command: Command, folder: PathBuf, port: u16) -> Result<Self> {
        let clients = TcpListener::bind(("127.0.0.1", port))
            .map_err(|error| format!("cannot listen on port {port}: {error}. Choose another with --port"))?;
        let controller = TcpListener::bind(("127.0.0.1", 0))?;
        let port = clients.local_addr()?.port();
        eprintln!("Starting Kafka on 127.0.0.1:{port}");
        format_store(distribution, &folder, port, controller.local_addr()?.port())?;
        drop((clients, controller));

        let log = File::create(folder.join(LOG))?;
        command.current_dir(&folder).stdout(log.try_clone()?).stderr(log).process_group(0);
        let mut broker = Self { child: command.spawn()?, folder, port };
        fs::write(broker.folder.join(PID), broker.child.id().to_string())?;
        wait_until("the broker to start", || broker.has_started())
            .map_err(|error| format!("{error}. Its log:\n{}", broker.log()))?;
        Ok(broker)
    }

    fn has_started(&mut self) -> Result<bool> {
        match self.child.try_wait()? {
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
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn server(distribution: &Distribution, folder: &Path) -> Command {
    let mut command = distribution.java("kafka.Kafka");
    command.arg(folder.join(SETTINGS));
    command
}

fn format_store(distribution: &Distribution, folder: &Path, port: u16, controller_port: u16) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    let settings = include_str!("server.properties")
        .replace("{port}", &port.to_string())
        .replace("{controller_port}", &controller_port.to_string());
    fs::write(folder.join(SETTINGS), settings)?;
    let mut tool = distribution.java("kafka.tools.StorageTool");
    capture(tool.current_dir(folder).args(["format", "--cluster-id", CLUSTER_ID, "--config", SETTINGS]))?;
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
