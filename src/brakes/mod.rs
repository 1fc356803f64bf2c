//! `recommendations`, `approve`, `reject`, `hold` and `rollback`. They reach a sidecar through its server, or that of
//! a `run` through its store.

mod decisions;
mod served;
mod stored;

use std::time::Duration;

use clap::Args;
use orientstream_server::api::Decisions;
use orientstream_sidecar::{Order, Status};
use orientstream_spec::units::show_seconds;
use serde_json::json;

use crate::cli::setting;
use crate::exit::Exit;
use crate::log::{printable, to_stdout};
use crate::offline::StoreArguments;
use crate::remote::ServerArguments;

#[derive(Args)]
pub struct Whose {
    /// The topology's name, if there are several
    #[arg(long, value_name = "NAME")]
    topology: Option<String>,
    /// In place of a server, the state folder of a `run`
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    #[command(flatten)]
    server: ServerArguments,
}

impl Whose {
    fn stored(&self) -> Option<StoreArguments> {
        self.store.clone().map(|store| StoreArguments { store: Some(store), topology: self.topology.clone() })
    }
}

#[derive(Args)]
pub struct RecommendationsArguments {
    /// Show this decision with all the candidates that it weighed
    id: Option<i64>,
    /// List the latest N decisions, whatever became of them
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20", conflicts_with = "id")]
    history: Option<u32>,
    #[command(flatten)]
    whose: Whose,
}

#[derive(Args)]
pub struct AnswerArguments {
    /// The recommendation's number
    pub id: i64,
    #[command(flatten)]
    pub whose: Whose,
}

#[derive(Args)]
pub struct HoldArguments {
    /// How long, such as 2h
    #[arg(value_name = "D", value_parser = setting::<Duration>, required_unless_present = "release")]
    length: Option<Duration>,
    /// End the hold now
    #[arg(long, conflicts_with = "length")]
    release: bool,
    #[command(flatten)]
    whose: Whose,
}

pub fn recommendations(
    RecommendationsArguments { id, history, whose }: &RecommendationsArguments,
    json: bool,
) -> Result<(), Exit> {
    if let Some(id) = *id {
        let found = match whose.stored() {
            Some(store) => stored::decision(&store.open()?, id)?,
            None => served::decision(whose, id)?.1,
        };
        to_stdout(&if json { json!(found).to_string() } else { printable(&decisions::in_full(&found)) });
        return Ok(());
    }
    // One waits at a time, and any later decision ends its wait.
    let count = history.unwrap_or(1);
    let all = match whose.stored() {
        Some(store) => vec![stored::latest(&store.open()?, count)?],
        None => served::latest(whose, count, history.is_none())?,
    };
    if all.is_empty() && !json {
        to_stdout("No recommendation is waiting; `--history` shows earlier decisions");
    }
    let is_one_of_many = whose.topology.is_none() && whose.store.is_none();
    for mut latest in all {
        latest.decisions.retain(|it| history.is_some() || it.status == Status::Pending);
        let heading = if is_one_of_many { format!("{}:\n", latest.topology) } else { String::new() };
        to_stdout(&if json {
            json!(latest).to_string()
        } else {
            printable(&(heading + &listed(&latest, history.is_some())))
        });
    }
    Ok(())
}

fn listed(Decisions { topology, held_seconds, decisions }: &Decisions, is_history: bool) -> String {
    let mut lines = Vec::from_iter(decisions.iter().rev().map(decisions::in_brief));
    match is_history {
        _ if !lines.is_empty() => {}
        true => lines.push(format!("No decision has been made for `{topology}`")),
        false => lines.push(format!(
            "No recommendation for `{topology}` is waiting; `--history` shows earlier decisions"
        )),
    }
    lines.extend(held_seconds.map(|seconds| format!("It is held for another {}", show_seconds(seconds))));
    lines.join("\n")
}

pub fn hold(HoldArguments { length, whose, .. }: &HoldArguments, json: bool) -> Result<(), Exit> {
    let length = length.unwrap_or_default();
    let topology = match whose.stored() {
        Some(store) => stored::hold(&store, length)?,
        None => served::hold(whose, length)?,
    };
    let (seconds, message) =
        (length.as_secs_f64(), orientstream_server::api::Hold::outcome(&topology, length));
    to_stdout(&if json {
        json!({"topology": topology, "held_seconds": seconds, "message": message}).to_string()
    } else {
        message
    });
    Ok(())
}

/// Waits for the sidecar's answer.
pub fn give(order: Order, whose: &Whose, json: bool) -> Result<(), Exit> {
    let done = match whose.stored() {
        Some(store) => stored::give(order, &store)?,
        None => served::give(order, whose)?,
    };
    to_stdout(&if json { json!(done).to_string() } else { printable(&done.message) });
    Ok(())
}
