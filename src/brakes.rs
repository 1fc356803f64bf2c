//! `recommendations`, `approve`, `reject`, `hold` and `rollback`. They reach a sidecar through its store.

use std::time::{Duration, Instant};

use clap::Args;
use orientstream_sidecar::{Order, Status, StoredDecision};
use orientstream_spec::units::show_seconds;
use serde_json::json;

use crate::cli::setting;
use crate::decisions;
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::{Opened, StoreArguments};

/// A sidecar looks for orders once a second.
const WAIT_FOR_SIDECAR: Duration = Duration::from_secs(5);
const WAIT_FOR_REDEPLOY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct RecommendationsArguments {
    /// Show this decision with all the candidates that it weighed
    id: Option<i64>,
    /// List the latest N decisions, whatever became of them
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20", conflicts_with = "id")]
    history: Option<u32>,
    #[command(flatten)]
    store: StoreArguments,
}

#[derive(Args)]
pub struct AnswerArguments {
    /// The recommendation's number
    pub id: i64,
    #[command(flatten)]
    pub store: StoreArguments,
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
    store: StoreArguments,
}

pub fn recommendations(arguments: &RecommendationsArguments, json: bool) -> Result<(), Exit> {
    let mut opened = arguments.store.open()?;
    if let Some(id) = arguments.id {
        let found = find(&mut opened, id)?;
        to_stdout(&if json { json!(found).to_string() } else { decisions::in_full(&found) });
        return Ok(());
    }
    let Opened { mut store, topology } = opened;
    // One waits at a time, and any later decision ends its wait.
    let mut latest =
        store.decisions(&topology, i64::MAX, arguments.history.unwrap_or(1)).map_err(Exit::Failed)?;
    latest.retain(|it| arguments.history.is_some() || it.status == Status::Pending);
    let held = store.hold_left(&topology).map_err(Exit::Failed)?.map(|left| left.as_secs_f64());
    if json {
        to_stdout(&json!({"topology": topology, "held_seconds": held, "decisions": latest}).to_string());
        return Ok(());
    }
    let mut lines = Vec::from_iter(latest.iter().rev().map(decisions::in_brief));
    match arguments.history {
        _ if !lines.is_empty() => {}
        Some(_) => lines.push(format!("No decision has been made for `{topology}`")),
        None => lines.push(format!(
            "No recommendation for `{topology}` is waiting; `--history` shows earlier decisions"
        )),
    }
    lines.extend(held.map(|seconds| format!("It is held for another {}", show_seconds(seconds))));
    to_stdout(&lines.join("\n"));
    Ok(())
}

fn find(Opened { store, topology }: &mut Opened, id: i64) -> Result<StoredDecision, Exit> {
    let found = store.decisions(topology, id, 1).map_err(Exit::Failed)?.pop().filter(|it| it.id == id);
    found.ok_or_else(|| {
        Exit::Usage(format!("`{topology}` has no decision {id}; see `recommendations --history`"))
    })
}

pub fn hold(arguments: &HoldArguments, json: bool) -> Result<(), Exit> {
    let (Opened { mut store, topology }, length) =
        (arguments.store.open()?, arguments.length.unwrap_or_default());
    store.hold(&topology, length).map_err(Exit::Failed)?;
    let seconds = length.as_secs_f64();
    to_stdout(&match length.is_zero() {
        _ if json => json!({"topology": topology, "held_seconds": seconds}).to_string(),
        true => format!("`{topology}` is not held"),
        false => format!(
            "`{topology}` is held for {}; its sidecar only recommends until then",
            show_seconds(seconds)
        ),
    });
    Ok(())
}

/// Waits for the sidecar's answer.
pub fn give(order: Order, store: &StoreArguments, json: bool) -> Result<(), Exit> {
    let mut opened = store.open()?;
    if let Order::Approve(id) | Order::Reject(id) = order
        && let status = find(&mut opened, id)?.status
        && status != Status::Pending
    {
        return Err(Exit::Failed(format!(
            "decision {id} is not waiting for an answer: its status is `{status}`"
        )));
    }
    let (Opened { mut store, topology }, given) = (opened, Instant::now());
    let id = store.give_order(&topology, order).map_err(Exit::Failed)?;
    let done = loop {
        if let Some(answer) = store.answer_to(id).map_err(Exit::Failed)? {
            break answer.map_err(Exit::Failed)?;
        }
        if given.elapsed() > WAIT_FOR_SIDECAR && store.withdraw_order(id).map_err(Exit::Failed)? {
            return Err(Exit::Failed(format!(
                "no sidecar answered, so nothing was changed; `{topology}` must be running, with tuning on"
            )));
        }
        if given.elapsed() > WAIT_FOR_REDEPLOY {
            return Err(Exit::Failed(
                "the sidecar took the order and has not answered; see `recommendations --history`".into(),
            ));
        }
        std::thread::sleep(POLL);
    };
    to_stdout(&if json { json!({"topology": topology, "message": done}).to_string() } else { done });
    Ok(())
}
