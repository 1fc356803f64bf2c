//! `activate`, `deactivate`, `rebalance` and `kill`.

use clap::Args;
use orientstream_server::api::{Deactivate, Kill, Nothing, Rebalance};
use orientstream_spec::units::parse_bytes;

use super::TopologyArguments;
use crate::exit::Exit;

#[derive(Args)]
pub struct DeactivateArguments {
    /// Treat the stop as the end of the input, which fires unfinished windows
    #[arg(long)]
    drain: bool,
    #[command(flatten)]
    topology: TopologyArguments,
}

#[derive(Args)]
pub struct KillArguments {
    /// Treat the stop as the end of the input, which fires unfinished windows
    #[arg(long)]
    drain: bool,
    /// Delete its checkpoints, dead letters, samples and models too
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    topology: TopologyArguments,
}

#[derive(Args)]
pub struct RebalanceArguments {
    /// Give an operator this many executors; may be repeated
    #[arg(long, short = 'e', value_name = "ID=N", value_parser = executors)]
    executors: Vec<(String, u32)>,
    /// The number of workers, for a `cluster run`
    #[arg(long, value_name = "N")]
    workers: Option<u32>,
    /// The size of its pool of threads
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// The size of each queue, such as 4MiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    queue: Option<u64>,
    /// How long the sidecar leaves it so
    #[arg(long, value_name = "D", default_value = "1h")]
    hold: String,
    #[command(flatten)]
    topology: TopologyArguments,
}

pub fn activate(topology: &TopologyArguments, json: bool) -> Result<(), Exit> {
    topology.change("/activate", &Nothing {}, json)
}

pub fn deactivate(
    &DeactivateArguments { drain, ref topology }: &DeactivateArguments,
    json: bool,
) -> Result<(), Exit> {
    topology.change("/deactivate", &Deactivate { drain }, json)
}

pub fn kill(&KillArguments { drain, purge, ref topology }: &KillArguments, json: bool) -> Result<(), Exit> {
    topology.change("/kill", &Kill { drain, purge }, json)
}

pub fn rebalance(arguments: &RebalanceArguments, json: bool) -> Result<(), Exit> {
    let request = Rebalance {
        workers: arguments.workers,
        threads: arguments.threads,
        parallelism: arguments.executors.iter().cloned().collect(),
        queue_bytes: arguments.queue,
        hold: Some(arguments.hold.clone()),
    };
    arguments.topology.change("/rebalance", &request, json)
}

fn executors(text: &str) -> Result<(String, u32), &'static str> {
    let parts = text.split_once('=').and_then(|(id, count)| Some((id.to_owned(), count.parse().ok()?)));
    parts.ok_or("write ID=N, such as lookup=8")
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_bytes(text).ok_or("write a size such as 4MiB")
}
