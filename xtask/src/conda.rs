//! Programs from conda-forge, for servers that systems do not package.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::process::{capture, shell};
use crate::{Result, cache};

const FIND: &str = "command -v micromamba || command -v mamba || command -v conda";

/// The folder of the programs. `name` must change with `packages`.
pub fn programs(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = cache::cache_folder()?.join(name);
    if !folder.exists() {
        let missing = || {
            format!("this needs {} from conda-forge; install micromamba and try again", packages.join(", "))
        };
        let installer = capture(&mut shell(FIND)).map_err(|_| missing())?;
        eprintln!("Fetching {}", packages.join(", "));
        // These programs are self-contained, so they still run once the folder has its name.
        cache::fill(&folder, |partial| {
            fs::remove_dir(partial)?;
            let mut create = Command::new(installer.trim());
            create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            capture(create.arg(partial).args(packages)).map(drop)
        })?;
    }
    Ok(folder.join("bin"))
}
