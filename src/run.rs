//! `run`: one topology in this process.

use std::fs::OpenOptions;
use std::path::Path;
use std::sync::Arc;

use orientstream_components::{Options, load};
use orientstream_runtime::Ending;
use serde_json::json;

use crate::cli::RunArguments;
use crate::exit::Exit;
use crate::log::{show_event, to_stderr, to_stdout};
use crate::supervised::Supervision;

const STATE_FILES: [&str; 3] = ["sidecar.db", "dead-letters.jsonl", "late-records.jsonl"];

pub fn run(arguments: &RunArguments, json: bool) -> Result<(), Exit> {
    let report_file = arguments.report.as_deref().filter(|path| *path != Path::new("-"));
    let state_files = arguments.state_dir.iter().flat_map(|folder| STATE_FILES.map(|name| folder.join(name)));
    let options = Options {
        set: arguments.manifest.set.clone(),
        overwrite: arguments.overwrite,
        state_dir: arguments.state_dir.clone(),
        other_outputs: report_file.map(Path::to_owned).into_iter().chain(state_files).collect(),
        ..Options::default()
    };
    let mut loaded = load(&arguments.manifest.manifest, &options).map_err(Exit::Manifest)?;
    loaded.plan.mode = arguments.tuning.unwrap_or(loaded.plan.mode);
    let cannot_write = |path: &Path, error| format!("cannot write to {}: {error}", path.display());
    if let Some(folder) = &arguments.state_dir {
        std::fs::create_dir_all(folder).map_err(|error| Exit::Usage(cannot_write(folder, error)))?;
    }
    // Find out now, and not after hours of running.
    if let Some(path) = report_file {
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .map_err(|error| Exit::Usage(cannot_write(path, error)))?;
    }

    let supervision = Supervision {
        state_dir: arguments.state_dir.as_deref(),
        duration: arguments.duration,
        stop_as: if arguments.drain { Ending::InputEnded } else { Ending::Stopped },
        on_event: Arc::new(move |event| to_stderr(&show_event(event, json))),
        on_sample: &|_| {},
    };
    let report = supervision.run(loaded)?;
    to_stderr(&if json {
        json!({"event": "ended", "message": report.summary()}).to_string()
    } else {
        report.summary()
    });
    if let Some(folder) = arguments
        .state_dir
        .as_ref()
        .filter(|folder| report.dead_letters > 0 && !json && folder.join("dead-letters.jsonl").exists())
    {
        to_stderr(&format!(
            "dead letters that no component reads are in {}",
            folder.join("dead-letters.jsonl").display()
        ));
    }
    match report_file {
        Some(path) => std::fs::write(path, format!("{:#}\n", json!(report)))
            .map_err(|error| Exit::Failed(cannot_write(path, error)))?,
        None if arguments.report.is_some() => to_stdout(&json!(report).to_string()),
        None => {}
    }
    report.failure.map_or(Ok(()), |failure| Err(Exit::Failed(failure)))
}
