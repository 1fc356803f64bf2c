//! Runs cargo from within `cargo run`, so that it builds exactly what it would build from a shell.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What `cargo run` tells a program about its own package. Some build scripts watch these
/// variables, so passing them on would rebuild those crates and everything above them.
const ABOUT_XTASK: &[&str] =
    &["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_CRATE_NAME", "CARGO_BIN_NAME", "CARGO_PRIMARY_PACKAGE"];

/// Found at run time, because checkouts may share a target folder and so this binary.
pub fn checkout() -> PathBuf {
    let package = env::var_os("CARGO_MANIFEST_DIR")
        .map(PathBuf::from)
        .or_else(|| env::current_dir().ok())
        .unwrap_or_default();
    package.ancestors().find(|folder| folder.join("Cargo.lock").exists()).unwrap_or(Path::new(".")).to_owned()
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments).current_dir(checkout());
    for (name, _) in env::vars_os() {
        if ABOUT_XTASK.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}
