//! Jars, fetched once into the user's cache folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::cache::{cache_folder, fill};
use crate::{Result, process, system};

const COPY_JARS: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

/// The folder with the jars that `pom` depends on. `name` must change whenever they do.
pub fn jars(name: &str, pom: &str) -> Result<PathBuf> {
    let folder = cache_folder()?.join(name);
    if !folder.exists() {
        system::ensure(&[system::MAVEN])?;
        eprintln!("Fetching {name} into {}. This can take a few minutes.", folder.display());
        fill(&folder, |partial| {
            fs::write(partial.join("pom.xml"), pom)?;
            let mut maven = Command::new("mvn");
            maven.current_dir(partial).args(["--batch-mode", "--quiet", COPY_JARS]);
            maven.args(["-DincludeScope=runtime", "-DoutputDirectory=libs"]);
            process::capture(&mut maven).map(drop)
        })?;
    }
    Ok(folder.join("libs"))
}
