//! A test's own servers on loopback, with a folder. They end when this is dropped, or when this process does.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::Result;
use crate::process::shell;

const PATIENCE: Duration = Duration::from_secs(180);
const LOG: &str = "servers.log";

/// Runs its arguments until standard input closes, which it does however the parent ends.
/// `kill 0` reaches only the process group that was made for them.
pub const UNTIL_INPUT_CLOSES: &str = r#"exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@""#;

pub struct Servers {
    pub folder: PathBuf,
    children: Vec<Child>,
}

/// They differ from each other.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

impl Servers {
    /// `name` must differ from that of any other in this process.
    pub fn new(name: &str) -> Result<Self> {
        let folder = env::temp_dir().join(format!("orientstream-{name}-{}", std::process::id()));
        fs::create_dir(&folder)?;
        Ok(Self { folder, children: Vec::new() })
    }

    /// `arguments` are split at white space.
    pub fn start(&mut self, program: PathBuf, arguments: &str) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.folder.join(LOG))?;
        let mut command: Command = shell(UNTIL_INPUT_CLOSES);
        command.arg("sh").arg(program).args(arguments.split_whitespace()).current_dir(&self.folder);
        command.env("NO_PROXY", "127.0.0.1").stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        self.children.push(command.process_group(0).spawn()?);
        Ok(())
    }

    /// Tries until `attempt` succeeds.
    pub fn await_success<T>(&mut self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let has_ended = self.children.iter_mut().any(|child| !matches!(child.try_wait(), Ok(None)));
            match attempt() {
                Err(error) if has_ended || Instant::now() > deadline => {
                    return Err(format!("{error}\n{}", fs::read_to_string(self.folder.join(LOG))?).into());
                }
                Err(_) => thread::sleep(Duration::from_millis(200)),
                done => return done,
            }
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        // Waiting closes its input.
        self.children.iter_mut().for_each(|child| _ = child.wait());
        let _ = fs::remove_dir_all(&self.folder);
    }
}
