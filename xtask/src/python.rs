//! Python packages that the tests run, each set in a folder of its own.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, cache, process, system};

/// A folder for `PYTHONPATH` with `requirements` in it. `name` must change whenever they do.
pub fn packages(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let folder = cache::cache_folder()?.join(name);
    if !folder.exists() {
        system::ensure(&[system::PIP])?;
        eprintln!("Fetching {name} into {}.", folder.display());
        cache::fill(&folder, |partial| {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--target"]).arg(partial);
            process::capture(pip.args(requirements)).map(drop)
        })?;
    }
    Ok(folder)
}
