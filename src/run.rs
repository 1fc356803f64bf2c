//! `run`: one topology in this process.

use std::fs::OpenOptions;
use std::path::Path;
use std::sync::Arc;

use orientstream_components::{Checkpoints, Options, load_bytes, read_manifest};
use orientstream_runtime::{Ending, Failure, Resume, StateLocation, StateStore};
use serde_json::json;

use crate::cli::RunArguments;
use crate::exit::Exit;
use crate::log::{show_event, to_stderr, to_stdout};
use crate::savepoint;
use crate::supervised::{Durable, Supervision};

const STATE_FILES: [&str; 5] =
    ["lock", "sidecar.db", "changes.jsonl", "dead-letters.jsonl", "late-records.jsonl"];

pub fn run(arguments: &RunArguments, json: bool) -> Result<(), Exit> {
    let listening = arguments.listen.if_asked()?;
    let report_file = arguments.report.as_deref().filter(|path| *path != Path::new("-"));
    let state_folder = arguments.state_dir.as_ref().and_then(StateLocation::folder);
    let state_files = state_folder.iter().flat_map(|folder| STATE_FILES.map(|name| folder.join(name)));
    let options = Options {
        set: arguments.manifest.set.clone(),
        overwrite: arguments.overwrite,
        state_dir: state_folder.map(Path::to_owned),
        other_outputs: report_file.map(Path::to_owned).into_iter().chain(state_files).collect(),
        ..Options::default()
    };
    // Read once, so that a restart runs what was started even if the file has been edited since.
    let manifest = read_manifest(&arguments.manifest.manifest).map_err(Exit::Manifest)?;
    let load = |checkpoints| {
        let mut loaded =
            load_bytes(&manifest, &arguments.manifest.manifest, &Options { checkpoints, ..options.clone() })?;
        loaded.plan.mode = arguments.tuning.unwrap_or(loaded.plan.mode);
        Ok(loaded)
    };
    let from = arguments.from_savepoint.as_deref().zip(arguments.state_dir.as_ref());
    let savepoint = from.map(|(written, own)| savepoint::locate(written, own)).transpose()?;
    let resume = Resume { drop_state: arguments.drop_state.clone(), savepoint, shard: None };
    let loaded = load(checkpoints(arguments)?).map_err(Exit::Manifest)?;
    let replan = || {
        let loaded = load(Checkpoints::Stored);
        loaded.map(|it| it.plan).map_err(|rejected| Failure::new(rejected.to_string().trim_end()))
    };
    let durable = arguments.state_dir.as_ref().map(|location| {
        StateStore::open(location, arguments.take_over).map(|store| Durable {
            location,
            store,
            resume,
            replan: &replan,
        })
    });
    let durable = durable.transpose()?;
    let cannot_write = |path: &Path, error| format!("cannot write to {}: {error}", path.display());
    // Find out now, and not after hours of running.
    if let Some(path) = report_file {
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .map_err(|error| Exit::Usage(cannot_write(path, error)))?;
    }

    let supervision = Supervision {
        duration: arguments.duration,
        stop_as: if arguments.drain { Ending::InputEnded } else { Ending::Stopped },
        on_event: Arc::new(move |event| to_stderr(&show_event(event, json))),
        on_sample: &|_| {},
        listening: listening.into(),
    };
    let report = supervision.run(loaded, durable)?;
    to_stderr(&if json {
        json!({"event": "ended", "message": report.summary()}).to_string()
    } else {
        report.summary()
    });
    if let Some(folder) = state_folder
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

fn checkpoints(arguments: &RunArguments) -> Result<Checkpoints, Failure> {
    let Some(location) = &arguments.state_dir else { return Ok(Checkpoints::NotKept) };
    let store = StateStore::find(location)?;
    if store.as_ref().map_or(Ok(false), orientstream_cluster::has_workers)? {
        return Err(Failure::refusal(format!(
            "{location} is the state of workers. End their run with `cluster drain`, and give this one another \
             `--state-dir` and `--from-savepoint {location}/savepoints/NAME`"
        )));
    }
    let is_stored = store.map_or(Ok(false), |store| store.has_checkpoint())?;
    Ok(if is_stored || arguments.from_savepoint.is_some() { Checkpoints::Stored } else { Checkpoints::Fresh })
}
