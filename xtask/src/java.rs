//! The peers' jobs in `benches/peers`: compiled, and linted.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use crate::cache::cache_folder;
use crate::{Result, cargo, maven, process, system};

const PEERS: [&str; 3] = ["flink", "streams", "storm"];

fn folder(name: &str) -> PathBuf {
    cargo::checkout().join("benches/peers").join(name)
}

fn jars(name: &str) -> Result<PathBuf> {
    let (pom, mut digest) = (fs::read_to_string(folder(name).join("pom.xml"))?, DefaultHasher::new());
    pom.hash(&mut digest);
    maven::jars(&format!("{name}-{:08x}", digest.finish() as u32), &pom)
}

fn sources(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for name in folders.iter().chain(&["common"]) {
        all.extend(fs::read_dir(folder(name))?.flatten().map(|entry| entry.path()));
    }
    all.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
    Ok(all)
}

/// Compiles the jobs of the peer in the folder `name`, and returns the class path that runs them.
pub fn compile(name: &str) -> Result<String> {
    system::ensure(&[system::JAVA, system::JAVAC])?;
    let (jars, classes) = (jars(name)?.join("*"), cache_folder()?.join(format!("{name}-classes")));
    let mut javac = Command::new("javac");
    // The three that are left out are about the peers' own jars.
    javac.args(["-proc:none", "-Werror", "-Xlint:all,-classfile,-path,-options", "-cp"]).arg(&jars);
    process::run(javac.arg("-d").arg(&classes).args(sources(&[name])?))?;
    Ok(format!("{}:{}", classes.display(), jars.display()))
}

pub fn lint() -> Result<()> {
    PEERS.into_iter().try_for_each(|name| compile(name).map(drop))?;
    let (tools, sources) = (jars("lint")?, sources(&PEERS)?);
    let mut checkstyle = Command::new("java");
    checkstyle.arg("-cp").arg(tools.join("*")).args(["com.puppycrawl.tools.checkstyle.Main", "-c"]);
    process::capture(checkstyle.arg(folder("lint").join("checkstyle.xml")).args(&sources)).map(drop)
}
