//! `serve` as a child process, and the commands and requests that reach it.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::{Finished, Running, Scratch, parse_rows, wait_until};

pub const OPERATOR: &str = "operator-token-0123456789";
pub const VIEWER: &str = "viewer-token-0123456789";

pub struct Served<'a> {
    pub scratch: &'a Scratch,
    pub process: Running,
    pub url: String,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Scratch {
    /// Returns the flag that makes a server ask for [`OPERATOR`], which is `olga`'s, or [`VIEWER`].
    pub fn tokens(&self) -> &'static str {
        self.write("tokens", format!("olga operator {OPERATOR}\nvera viewer {VIEWER}\n"));
        "--tokens=tokens"
    }

    /// On a free port, with its state in `state`.
    pub fn serve(&self, flags: &[&str]) -> Served<'_> {
        self.serve_with(flags, &[])
    }

    pub fn serve_with(&self, flags: &[&str], variables: &[(&str, &str)]) -> Served<'_> {
        let port = (!flags.iter().any(|flag| flag.starts_with("--listen"))).then_some("--listen=0");
        let mut command = self.command(&["serve", "--state-dir=state"]);
        command.args(port).args(flags).envs(variables.iter().copied());
        Served::of(self, Running::start(command))
    }
}

impl<'a> Served<'a> {
    /// Waits until the process says where it listens.
    pub fn of(scratch: &'a Scratch, mut process: Running) -> Self {
        let url = |it: &Running| {
            let log = it.stderr();
            let line = log
                .lines()
                .find(|line| line.contains("the console is at") || line.contains(r#""event":"listening""#))?;
            Some(line[line.find("http")?..].split('"').next()?.to_owned())
        };
        process.wait_until("it listens", |it| url(it).is_some());
        Self { scratch, url: url(&process).unwrap(), process }
    }

    /// The flag that starts another server in its place.
    pub fn same_address(&self) -> String {
        format!("--listen={}", self.url.split_once("//").unwrap().1)
    }

    /// A command of the operator's. `line` is split at its spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command(&Vec::from_iter(line.split(' ')));
        command.env("ORIENTSTREAM_SERVER", &self.url).env("ORIENTSTREAM_TOKEN", OPERATOR);
        command
    }

    pub fn spawn(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.spawn(line).wait()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn says(&self, line: &str) -> String {
        self.run(line).succeeds().stdout
    }

    #[track_caller]
    pub fn submit(&self, manifest: &str, flags: &str) -> Finished {
        self.scratch.write("m.yaml", manifest);
        self.run(format!("submit m.yaml {flags}").trim_end())
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = if body.is_empty() {
            agent.run(request.body(()).unwrap())
        } else {
            agent.run(request.body(body).unwrap())
        };
        let mut reply =
            reply.unwrap_or_else(|error| panic!("{method} {path}: {error}\n{}", self.process.stderr()));
        Reply { status: reply.status().as_u16(), body: reply.body_mut().read_to_string().unwrap() }
    }

    /// As the operator, whatever the status.
    pub fn read(&self, path: &str) -> Reply {
        self.request("GET", path, &[("authorization", &format!("Bearer {OPERATOR}"))], "")
    }

    /// `path` follows `/api/v1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let reply = self.read(&format!("/api/v1{path}"));
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    #[track_caller]
    pub fn status(&self, name: &str) -> Value {
        self.get(&format!("/topologies/{name}"))
    }

    /// Returns the first status that `fits`.
    #[track_caller]
    pub fn await_status(&self, name: &str, what: &str, fits: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            status = self.status(name);
            fits(&status)
        });
        status
    }

    pub fn log(&self) -> Vec<Value> {
        parse_rows(&self.process.stderr())
    }

    #[track_caller]
    pub fn stop(self) -> Finished {
        self.process.signal(Signal::TERM);
        self.process.wait().succeeds()
    }
}
