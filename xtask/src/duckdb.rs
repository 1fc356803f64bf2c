//! DuckDB's own command-line build, which gives the tests their independent answers.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::{Result, cache, process, system};

/// `tests/end_to_end/support/duckdb.rs` looks for this version when run without xtask.
const VERSION: &str = "1.5.6";
pub const VARIABLE: &str = "ORIENTSTREAM_TEST_DUCKDB";

/// The program's path.
pub fn fetch() -> Result<PathBuf> {
    if let Some(chosen) = env::var_os(VARIABLE) {
        return Ok(chosen.into());
    }
    let folder = cache::cache_folder()?.join(format!("duckdb-{VERSION}"));
    if !folder.exists() {
        system::ensure(&[system::PIP])?;
        eprintln!("Fetching DuckDB {VERSION} into {}.", folder.display());
        cache::fill(&folder, |partial| {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--no-deps", "--only-binary", ":all:", "--target"]);
            process::capture(pip.arg(partial).arg(format!("duckdb-cli=={VERSION}"))).map(drop)
        })?;
    }
    Ok(folder.join("duckdb_cli/duckdb"))
}
