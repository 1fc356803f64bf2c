//! `savepoint`: named copies of a topology's state.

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

fn show(Savepoint { name, topology, checkpoint, taken_at, bytes }: &Savepoint) -> String {
    let time = DateTime::from_timestamp(*taken_at as i64, 0).unwrap_or_default();
    format!("{name}: `{topology}` at {time}, checkpoint {checkpoint}, {}", show_bytes(*bytes))
}
