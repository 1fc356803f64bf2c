//! Node and Chromium, which lint the console and test it. Building takes neither.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::{Result, cargo, process, system};

const LOCK_FILE: &str = "package-lock.json";

/// Checks the style of every script, and the types of the console's.
pub fn lint() -> Result<()> {
    process::run(Command::new("npm").args(["run", "--silent", "lint"]).current_dir(install(&[system::NODE])?))
}

/// The command that runs a script in `tests/browser`, once all that it needs is installed.
pub fn browser_script(name: &str) -> Result<Command> {
    let root = install(&[system::NODE, system::CHROMIUM])?;
    let chromium = process::capture(&mut process::shell(system::FIND_CHROMIUM))?;
    let mut node = Command::new("node");
    node.arg(root.join("tests/browser").join(name)).env("CHROMIUM", chromium.trim());
    Ok(node)
}

/// Returns the root of the checkout.
fn install(requirements: &[system::Requirement]) -> Result<PathBuf> {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _alone = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
    system::ensure(requirements)?;
    let root = &cargo::checkout();
    let (wanted, installed) = (fs::read(root.join(LOCK_FILE))?, root.join("node_modules/.installed-from"));
    if !fs::read(&installed).is_ok_and(|it| it == wanted) {
        eprintln!("Fetching the console's tools into {}.", root.join("node_modules").display());
        process::capture(Command::new("npm").args(["ci", "--include=dev"]).current_dir(root))?;
        fs::write(installed, wanted)?;
    }
    Ok(root.to_owned())
}
