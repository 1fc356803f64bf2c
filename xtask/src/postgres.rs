//! A PostgreSQL server of a test's own, on a free loopback port.

use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::process::{capture, shell};
use crate::{Result, system};

pub const PASSWORD: &str = "test-password";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(120);

/// It ends when dropped, or when this process does.
pub struct Postgres {
    programs: PathBuf,
    folder: PathBuf,
    port: u16,
    is_root: bool,
    keeper: Option<Child>,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        system::ensure(&[system::POSTGRES])?;
        let initdb = capture(&mut shell(system::FIND_INITDB))?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut server = Self {
            programs: fs::canonicalize(initdb.trim())?.with_file_name(""),
            folder: env::temp_dir().join(format!("orientstream-postgres-{}-{port}", std::process::id())),
            port,
            is_root: capture(Command::new("id").arg("-u"))?.trim() == "0",
            keeper: None,
        };
        fs::create_dir(&server.folder)?;
        fs::write(server.folder.join("password"), PASSWORD)?;
        if server.is_root {
            chown(&server.folder, Some(NOBODY), Some(NOBODY))?;
        }
        let mut initdb = server.command(server.programs.join("initdb"));
        initdb.args(["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"]);
        capture(initdb.args(["--encoding=UTF8", "--no-locale", "data"]))?;
        server.resume()?;
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// What `psql` prints: a line for each row, with `|` between columns.
    pub fn query(&self, sql: &str) -> Result<String> {
        let mut psql = Command::new(self.programs.join("psql"));
        capture(psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "-c", sql, &self.url()]))
    }

    /// Ends it as a crash would, keeping its data.
    pub fn kill(&mut self) {
        // Waiting closes the keeper's input.
        let _ = self.keeper.take().map(|mut keeper| keeper.wait());
    }

    /// Starts it again on the same port.
    pub fn resume(&mut self) -> Result<()> {
        let mut keeper = self.command("sh".into());
        keeper.args(["-c", r#""$0" "$@" 2>>log & read _; kill -QUIT $!; wait"#]);
        keeper.arg(self.programs.join("postgres")).args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-F",
            "-p",
        ]);
        self.keeper = Some(keeper.arg(self.port.to_string()).stdin(Stdio::piped()).process_group(0).spawn()?);
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = self.query("SELECT 1") {
            if Instant::now() > deadline {
                return Err(format!("{error}{}", fs::read_to_string(self.folder.join("log"))?).into());
            }
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
