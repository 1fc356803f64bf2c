//! Runs other programs, with errors that name them.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::Result;

/// Runs with this process's input and output.
pub fn run(command: &mut Command) -> Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{}` failed ({status})", show(command)).into()),
        Err(error) => Err(format!("cannot run `{}`: {error}", show(command)).into()),
    }
}

/// Returns all that the program printed, which is shown only if it fails.
pub fn capture(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run `{}`: {error}", show(command)))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if !output.status.success() {
        return Err(format!("`{}` failed ({}):\n{printed}", show(command), output.status).into());
    }
    Ok(printed)
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
