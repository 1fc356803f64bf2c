//! ruff and mypy, for the repository's Python files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, cache, cargo, process, python};

const RUFF: &str = "0.17.8";
const MYPY: &str = "2.5.0";

/// Checks the style and the formatting of every Python file, and the types of those outside `tests`.
pub fn python() -> Result<()> {
    let requirements = [format!("ruff=={RUFF}"), format!("mypy=={MYPY}")];
    let tools = python::packages(&format!("ruff-{RUFF}-mypy-{MYPY}"), &[&requirements[0], &requirements[1]])?;
    let root = &cargo::checkout();
    let mut files = Vec::new();
    find_python(root, &mut files)?;
    for arguments in [&["check"][..], &["format", "--check"]] {
        let mut ruff = Command::new(tools.join("bin/ruff"));
        process::run(ruff.current_dir(root).args(arguments).args(["--no-cache", "--quiet"]).args(&files))?;
    }
    let mut mypy = Command::new("python3");
    mypy.current_dir(root).env("PYTHONPATH", &tools).args(["-m", "mypy", "--cache-dir"]);
    mypy.arg(cache::cache_folder()?.join("mypy-cache"));
    process::run(mypy.args(files.iter().filter(|file| !file.starts_with(root.join("tests")))))
}

fn find_python(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let (entry, is_skipped) =
            (entry?, |name: &str| name.starts_with('.') || ["target", "node_modules"].contains(&name));
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            files.extend(path.extension().is_some_and(|extension| extension == "py").then_some(path));
        } else if !is_skipped(&entry.file_name().to_string_lossy()) && !path.join("pyvenv.cfg").exists() {
            find_python(&path, files)?;
        }
    }
    Ok(())
}
