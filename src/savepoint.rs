//! `savepoint`: named copies of a topology's state.

use std::path::Path;

use chrono::DateTime;
use clap::{Args, Subcommand};
use orientstream_runtime::{Savepoint, StateLocation, StateStore};
use orientstream_spec::units::show_bytes;
use serde_json::json;

use crate::cli::state_location;
use crate::exit::Exit;
use crate::log::to_stdout;

#[derive(Subcommand)]
pub enum SavepointCommand {
    /// Copy the last checkpoint under a name, whether or not the topology is running
    Take(Named),
    /// Show the savepoints, oldest first
    List(State),
    /// Remove a savepoint
    Delete(Named),
}

#[derive(Args)]
pub struct State {
    /// Where the topology keeps its state
    #[arg(long, value_name = "DIR_OR_URL", value_parser = state_location())]
    state_dir: StateLocation,
}

#[derive(Args)]
pub struct Named {
    name: String,
    #[command(flatten)]
    state: State,
}

pub fn savepoint(command: &SavepointCommand, json: bool) -> Result<(), Exit> {
    use SavepointCommand::*;
    let (Take(Named { state, .. }) | Delete(Named { state, .. }) | List(state)) = command;
    let missing = || Exit::Usage(format!("there is no folder {}", state.state_dir));
    let store = StateStore::find(&state.state_dir)?.ok_or_else(missing)?;
    let mut unreadable = Vec::new();
    let (as_json, as_text) = match command {
        Take(_) if orientstream_cluster::has_workers(&store)? => {
            return Err(Exit::Usage(format!(
                "{} is the state of workers, which have rows on their way between them; use `cluster drain`",
                state.state_dir
            )));
        }
        Take(Named { name, .. }) => {
            let taken = store.take_savepoint(name)?;
            (json!(taken), show(&taken))
        }
        List(_) => {
            let (all, failures) = store.savepoints()?;
            unreadable.extend(failures.iter().map(ToString::to_string));
            let lines: Vec<_> = all.iter().map(show).collect();
            (json!(all), if all.is_empty() { "no savepoints".to_owned() } else { lines.join("\n") })
        }
        Delete(Named { name, .. }) => {
            store.delete_savepoint(name)?;
            (json!({"deleted": name}), format!("deleted savepoint `{name}`"))
        }
    };
    to_stdout(&if json { as_json.to_string() } else { as_text });
    if unreadable.is_empty() { Ok(()) } else { Err(Exit::Failed(unreadable.join("\n"))) }
}

/// The state that has the savepoint which `--from-savepoint` names, and its name.
pub fn locate(written: &Path, own: &StateLocation) -> Result<(StateLocation, String), Exit> {
    let name = written.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let location = match written.parent().filter(|folder| *folder != Path::new("")) {
        None => Ok(own.clone()),
        Some(folder) if folder.ends_with("savepoints") => StateLocation::parse(
            folder.parent().filter(|state| *state != Path::new("")).unwrap_or(Path::new(".")),
        ),
        Some(_) => Err("write its name, or OTHER_STATE/savepoints/NAME".to_owned()),
    };
    let unusable = |fix| Exit::Usage(format!("{} is no savepoint: {fix}", written.display()));
    Ok((location.map_err(unusable)?, name))
}

pub fn show(Savepoint { name, topology, checkpoint, taken_at, bytes }: &Savepoint) -> String {
    let time = DateTime::from_timestamp(*taken_at as i64, 0).unwrap_or_default();
    format!("{name}: `{topology}` at {time}, checkpoint {checkpoint}, {}", show_bytes(*bytes))
}
