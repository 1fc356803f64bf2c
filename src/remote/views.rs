//! `list`, `status`, `tap`, `errors` and `changes`.

use std::io::Write;

use clap::Args;
use orientstream_server::api::{Changes, Errors, Latest, Nothing, Tap, Tapped};

use super::table::{self, columns, time};
use super::{ServerArguments, TopologyArguments, show};
use crate::exit::Exit;
use crate::log::{printable, to_stderr};

#[derive(Args)]
pub struct Limit {
    /// Show at most this many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=200))]
    limit: u32,
}

impl Limit {
    fn query(&self) -> Latest {
        Latest { limit: Some(self.limit) }
    }
}

#[derive(Args)]
pub struct TapArguments {
    #[command(flatten)]
    topology: TopologyArguments,
    /// A component's id, or ID.STREAM
    #[arg(help_heading = None::<&str>)]
    stream: String,
    #[command(flatten, next_help_heading = None::<&str>)]
    limit: Limit,
    /// Go on sampling until interrupted
    #[arg(long, short)]
    follow: bool,
}

#[derive(Args)]
pub struct ErrorsArguments {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    topology: TopologyArguments,
}

#[derive(Args)]
pub struct ChangesArguments {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    server: ServerArguments,
}

pub fn list(server: &ServerArguments, json: bool) -> Result<(), Exit> {
    show(&server.client()?.get("/topologies", &Nothing {})?, json, table::topologies);
    Ok(())
}

pub fn status(topology: &TopologyArguments, json: bool) -> Result<(), Exit> {
    show(&topology.get("", &Nothing {})?, json, table::topology);
    Ok(())
}

/// A line of JSON for each record, with or without `--json`.
pub fn tap(TapArguments { topology, stream, limit, follow }: &TapArguments) -> Result<(), Exit> {
    loop {
        let Tapped { records } =
            topology.get("/tap", &Tap { stream: stream.clone(), limit: Some(limit.limit) })?;
        let is_read =
            records.iter().all(|record| writeln!(std::io::stdout(), "{}", printable(record)).is_ok());
        if records.is_empty() && !follow {
            to_stderr("No record passed in two seconds; `--follow` waits for them");
        }
        if !follow || !is_read {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
}

pub fn errors(ErrorsArguments { limit, topology }: &ErrorsArguments, json: bool) -> Result<(), Exit> {
    show(&topology.get("/errors", &limit.query())?, json, |Errors { notices, dead_letters }| {
        let mut lines =
            Vec::from_iter(notices.iter().map(|it| format!("{}  {}: {}", time(it.at), it.kind, it.message)));
        lines.extend(dead_letters.iter().map(|letter| {
            let place = letter.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            format!(
                "dead letter from `{}`{place}: {}\n    {}",
                letter.component, letter.reason, letter.record
            )
        }));
        if lines.is_empty() {
            format!("`{}` has no errors, and no dead letters in a state folder", topology.name)
        } else {
            lines.join("\n")
        }
    });
    Ok(())
}

pub fn changes(ChangesArguments { limit, server }: &ChangesArguments, json: bool) -> Result<(), Exit> {
    show(&server.client()?.get("/changes", &limit.query())?, json, |Changes { changes }| {
        let rows = changes.iter().map(|it| {
            let outcome = it.outcome.as_deref().unwrap_or("not known").replace('\n', " ");
            [time(it.at), it.who.clone(), it.topology.clone(), format!("{}: {outcome}", it.action)]
        });
        columns(["WHEN", "WHO", "TOPOLOGY", "WHAT"], rows)
    });
    Ok(())
}
