//! `samples`: a store's trials to a table, and back.

use std::io::{self, ErrorKind, Write};

use clap::Subcommand;
use serde_json::json;

use super::csv;
use super::source::{Since, StoreArguments};
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::table::{Table, TableArguments};

#[derive(Subcommand)]
pub enum SamplesCommand {
    /// Write a topology's samples to standard output, as CSV
    Export {
        #[command(flatten)]
        store: StoreArguments,
        #[command(flatten)]
        since: Since,
    },
    /// Add a table that `export` wrote to a store, less the rows that it has already
    Import {
        #[command(flatten)]
        table: TableArguments,
        #[command(flatten)]
        store: StoreArguments,
    },
}

pub fn samples(command: &SamplesCommand, json: bool) -> Result<(), Exit> {
    match command {
        SamplesCommand::Export { store, since } => export(store, since, json),
        SamplesCommand::Import { table, store } => import(table, store, json),
    }
}

fn export(store: &StoreArguments, since: &Since, json: bool) -> Result<(), Exit> {
    let rows = store.open()?.trials(since)?;
    let as_json =
        rows.iter().map(|row| format!("{}\n", json!({"recorded_at": row.recorded_at, "trial": row.trial})));
    let (text, mut out) = (if json { as_json.collect() } else { csv::write(&rows) }, io::stdout().lock());
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Exit::Failed(format!("cannot write the samples: {error}")))
        }
        _ => Ok(()),
    }
}

fn import(table: &TableArguments, store: &StoreArguments, json: bool) -> Result<(), Exit> {
    let location = store.location()?;
    let topology = store
        .topology
        .as_ref()
        .ok_or_else(|| Exit::Usage("say whose samples these are with `--topology`".into()))?;
    let table = Table::read(table, &["origin", "rate", "threads"])?;
    let (rows, left_out) = csv::read(&table)?;
    if rows.is_empty() {
        return Err(table.refusal(format!("no row can be used{}", left_out.show("Left out"))));
    }
    let (store, mut added) = (location.open().map_err(Exit::Usage)?, 0);
    for row in &rows {
        added +=
            usize::from(store.add_trial(topology, Some(row.recorded_at), &row.trial).map_err(Exit::Failed)?);
    }
    let known = rows.len() - added;
    to_stdout(&match json {
        true => json!({"added": added, "already_stored": known, "left_out": left_out}).to_string(),
        false => {
            format!("Added {added} samples, and {known} were there already{}", left_out.show("Left out"))
        }
    });
    Ok(())
}
