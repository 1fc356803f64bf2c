//! What the components that run the user's own programs share. No shell ever reads a command's words, and
//! records reach a program only through its standard input.

mod child;
mod launcher;
mod pipes;
mod planning;
mod replay;
mod stderr;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

pub use child::{Child, Trouble};
pub use launcher::Launcher;
use orientstream_spec::manifest::{Named, Placed};
pub use planning::{keeping_times, keeps_state};
pub use replay::{Probation, Replay};

use crate::plan::Site;

/// How to start one of the user's programs.
#[derive(Clone)]
pub struct Program {
    /// The executable and its arguments.
    words: Vec<OsString>,
    /// The manifest's folder, in which it runs.
    folder: PathBuf,
    env: Vec<(String, String)>,
    /// After this long without an answer it is taken to hang.
    pub timeout: Duration,
}

impl Program {
    /// `words` are written at `place`. Nothing is started yet.
    pub fn plan(
        site: &mut Site,
        Placed { value: mut words, place }: Placed<Vec<OsString>>,
        env: Option<Named<String>>,
        timeout: Duration,
    ) -> Option<Self> {
        site.starts_program(place)?;
        let env = env.map_or(Vec::new(), |named| named.0);
        if let Some((name, _)) =
            env.iter().find(|(name, _)| name.value.is_empty() || name.value.contains('='))
        {
            let message = format!("cannot set the variable `{}`", name.value);
            return site.refuse(name.place, &message, "write `NAME: value`");
        }
        let folder = PathBuf::from(".").join(site.folder);
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        match words.first_mut().filter(|executable| !executable.is_empty()) {
            None => {
                return site.refuse(place, "names no program", "write the program and then its arguments");
            }
            Some(path) if path.as_encoded_bytes().contains(&b'/') => *path = folder.join(&path).into(),
            Some(_) => {}
        }
        let env = env.into_iter().map(|(name, value)| (name.value, value)).collect();
        Some(Self { words, folder, env, timeout })
    }

    /// The words of a `command` key.
    pub fn words(site: &mut Site, command: Placed<Vec<String>>) -> Option<Placed<Vec<OsString>>> {
        let place = command.place;
        let written = site.component.node.get("command").and_then(|node| node.as_str());
        if written.is_some_and(|line| line.contains(char::is_whitespace)) {
            let message = "has a whole command line for `command`, and no shell splits it";
            return site.refuse(place, message, "write it as a list, such as `[python3, split.py]`");
        }
        Some(Placed { value: command.value.into_iter().map(OsString::from).collect(), place })
    }

    /// Every process that a topology starts is made here, with the environment that it may see.
    fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.folder).envs(self.env.iter().cloned());
        command
    }
}
