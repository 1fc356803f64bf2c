//! `import-flux`: from a Storm Flux file to a manifest. Whatever cannot be carried over is marked `REPLACE`, in a
//! way that `validate` refuses wherever running without it would give other results.

mod definition;
mod file;
mod groupings;
mod manifest;
mod names;
mod shell;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use self::definition::Definition;
use crate::exit::Exit;
use crate::log::{to_stderr, to_stdout};

#[derive(Args)]
pub struct FluxArguments {
    /// The Flux file
    flux: PathBuf,
    /// Write the manifest to this new file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn import(arguments: &FluxArguments, json: bool) -> Result<(), Exit> {
    let imported = manifest::write(&Definition::read(&arguments.flux).map_err(Exit::Manifest)?);
    if let Some(path) = &arguments.out {
        File::create_new(path)
            .and_then(|mut file| file.write_all(imported.text.as_bytes()))
            .map_err(|error| Exit::Usage(format!("cannot write a new file {}: {error}", path.display())))?;
    }
    if json {
        to_stdout(&json!({"manifest": imported.text, "replace": imported.marks}).to_string());
        return Ok(());
    }
    if arguments.out.is_none() {
        to_stdout(imported.text.trim_end());
    }
    imported.marks.iter().for_each(|mark| to_stderr(&format!("to replace: {mark}")));
    Ok(())
}
