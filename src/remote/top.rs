//! `top`: `list` or `status`, drawn again every second.

use std::io::Write;
use std::time::Duration;

use clap::Args;
use console::{Term, truncate_str};
use orientstream_server::Client;
use orientstream_server::api::{Nothing, Refusal, Status, Topologies};
use serde_json::json;

use super::{ServerArguments, table};
use crate::exit::Exit;
use crate::log::printable;

const BETWEEN_FRAMES: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct TopArguments {
    /// Show this topology's operators, and not every topology
    name: Option<String>,
    /// End after this many frames
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    server: ServerArguments,
}

pub fn top(arguments: &TopArguments, json: bool) -> Result<(), Exit> {
    let (client, mut terminal) = (arguments.server.client()?, Term::stdout());
    for number in 0..arguments.count.unwrap_or(u64::MAX) {
        std::thread::sleep(if number == 0 { Duration::ZERO } else { BETWEEN_FRAMES });
        let mut text = match frame(&client, arguments.name.as_deref(), json) {
            // A server that restarts is worth watching for.
            Err(refusal) if number > 0 && refusal.status >= 500 && !json => refusal.error,
            frame => frame?,
        };
        if terminal.is_term() && !json {
            let (rows, width) = terminal.size();
            let lines = text.lines().take(usize::from(rows).saturating_sub(1));
            text = Vec::from_iter(lines.map(|line| truncate_str(line, width.into(), "…"))).join("\n");
            let _ = terminal.clear_screen();
        }
        if writeln!(terminal, "{text}").is_err() {
            break;
        }
    }
    Ok(())
}

fn frame(client: &Client, name: Option<&str>, json: bool) -> Result<String, Refusal> {
    let Some(name) = name else {
        let mut listed: Topologies = client.get("/topologies", &Nothing {})?;
        listed
            .topologies
            .sort_by(|a, b| b.now.map_or(-1.0, |it| it.cores).total_cmp(&a.now.map_or(-1.0, |it| it.cores)));
        return Ok(if json { json!(listed).to_string() } else { printable(&table::topologies(&listed)) });
    };
    let status: Status = client.get(&Client::topology(name, ""), &Nothing {})?;
    Ok(if json { json!(status).to_string() } else { printable(&table::topology(&status)) })
}
