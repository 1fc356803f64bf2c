//! moto, which serves S3 to the tests.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, cache, process, system};

const VERSION: &str = "5.2.7";
pub const VARIABLE: &str = "ORIENTSTREAM_TEST_MOTO";

/// The folder of its Python packages.
pub fn fetch() -> Result<PathBuf> {
    let folder = cache::cache_folder()?.join(format!("moto-{VERSION}"));
    if !folder.exists() {
        system::ensure(&[system::PIP])?;
        eprintln!("Fetching moto {VERSION} into {}.", folder.display());
        cache::fill(&folder, |partial| {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--target"]).arg(partial);
            // Its own `server` extra would bring what every other AWS service needs.
            process::capture(pip.arg(format!("moto[s3]=={VERSION}")).args(["flask", "flask-cors"])).map(drop)
        })?;
    }
    Ok(folder)
}
