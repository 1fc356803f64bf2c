//! `generate`, which writes a built-in data set.

mod destination;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use orientstream_components::{Brokers, TopicName};
use orientstream_datasets::{Dataset, Generator, Parameters};
use orientstream_spec::manifest::{Count, Rate, suggest};
use serde_json::{Map, Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use self::destination::Destination;
use crate::cli::setting;
use crate::exit::Exit;
use crate::log::{to_stderr, to_stdout};

const CHUNK_BYTES: usize = 64 << 10;
/// How often a paced data set is written.
const STEP: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct GenerateArguments {
    /// Left out, the data sets are listed
    dataset: Option<String>,
    /// The file to write, in place of standard output
    #[arg(long, value_name = "FILE", requires = "dataset", conflicts_with = "topic")]
    out: Option<PathBuf>,
    /// Replace a file that has content
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// The Kafka topic to write to, which must exist
    #[arg(long, requires = "dataset", requires = "brokers", value_parser = setting::<TopicName>)]
    topic: Option<TopicName>,
    /// Where the topic's cluster is
    #[arg(long, value_name = "HOST:PORT", requires = "topic", value_parser = setting::<Brokers>)]
    brokers: Option<Brokers>,
    /// The most records to write
    #[arg(long, value_name = "N", requires = "dataset", value_parser = setting::<u64>)]
    count: Option<u64>,
    /// TPC-H's scale factor, by default 1, or the millions of events in Nexmark's whole stream
    #[arg(long, value_name = "F", requires = "dataset", value_parser = setting::<f64>)]
    scale: Option<f64>,
    /// The same seed gives the same records
    #[arg(long, value_name = "N", default_value = "0", value_parser = setting::<u64>)]
    seed: u64,
    /// The number of distinct words, codes, ids, devices, vehicles or open auctions
    #[arg(long, value_name = "N", value_parser = setting::<Count>)]
    keys: Option<Count>,
    /// Write at this pace, such as 500/s
    #[arg(long, value_parser = setting::<Rate>)]
    rate: Option<Rate>,
}

pub fn generate(arguments: &GenerateArguments, json: bool) -> Result<(), Exit> {
    let Some(name) = &arguments.dataset else {
        list(json);
        return Ok(());
    };
    let generator = choose(name, arguments).map_err(Exit::Usage)?;
    let mut destination = match (&arguments.brokers, &arguments.topic, &arguments.out) {
        (Some(brokers), Some(topic), _) => Destination::topic(brokers.clone(), topic.clone())?,
        (_, _, Some(path)) if path.as_os_str() != "-" => Destination::file(path, arguments.overwrite)?,
        _ => Destination::Stdout,
    };
    let records = write(generator, arguments, &mut destination)?;
    if !matches!(destination, Destination::Stdout) {
        let summary = json!({"event": "generated", "dataset": name, "records": records});
        to_stderr(&if json { summary.to_string() } else { format!("records written: {records}") });
    }
    Ok(())
}

fn choose(name: &str, arguments: &GenerateArguments) -> Result<Box<dyn Generator>, String> {
    let spelt = name.to_lowercase().replace('-', "_");
    let Some(dataset) = Dataset::ALL.iter().find(|dataset| dataset.name() == spelt) else {
        let names = Dataset::ALL.iter().map(|dataset| dataset.name());
        return Err(format!("there is no data set `{name}`\n  {}", suggest("there are", name, names)));
    };
    let GenerateArguments { seed, scale, count, rate, .. } = *arguments;
    let parameters = Parameters { seed, scale, keys: arguments.keys.map(|keys| keys.0.into()) };
    if let Some((key, reason)) = dataset.objection(parameters) {
        return Err(format!("cannot use `--{key}`: {reason}"));
    }
    if rate == Some(Rate(0.0)) {
        return Err("cannot use `--rate`: it must be above 0".to_owned());
    }
    let is_stored =
        arguments.topic.is_some() || arguments.out.as_ref().is_some_and(|it| it.as_os_str() != "-");
    if is_stored && !dataset.ends(parameters) && count.is_none() && rate.is_none() {
        let scale = if dataset.has_scale() { "`--scale`, " } else { "" };
        return Err(format!(
            "`{name}` has no end, and would fill the disk; give {scale}`--count` or `--rate`"
        ));
    }
    Ok(dataset.generator_with(parameters))
}

/// Returns the number of records. A signal ends it after a whole record, and a second one at once.
fn write(
    mut generator: Box<dyn Generator>,
    arguments: &GenerateArguments,
    destination: &mut Destination,
) -> Result<u64, Exit> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 1, stop.clone())
            .and_then(|_| flag::register(signal, stop.clone()))
            .map_err(|error| Exit::Failed(format!("cannot watch for signals: {error}")))?;
    }
    let (began, mut lines) = (Instant::now(), Vec::new());
    let (mut written, mut end) = (0, arguments.count.unwrap_or(u64::MAX));
    while written < end && !stop.load(Ordering::Relaxed) {
        let due = arguments.rate.map_or(end, |rate| (began.elapsed().as_secs_f64() * rate.0 + 1.0) as u64);
        lines.clear();
        while written < due.min(end) && lines.len() < CHUNK_BYTES {
            if generator.write_next(&mut lines) {
                lines.push(b'\n');
                written += 1;
            } else {
                end = written;
            }
        }
        if !destination.write(&lines)? {
            break;
        }
        if written >= due && written < end {
            std::thread::sleep(STEP);
        }
    }
    destination.finish().map(|()| written)
}

fn list(json: bool) {
    let describe = |dataset: &Dataset| {
        let field = |(name, kind): &(&str, &str)| ((*name).to_owned(), json!(kind));
        let fields = dataset.fields().map(|fields| fields.iter().map(field).collect::<Map<_, _>>());
        json!({"name": dataset.name(), "about": dataset.about(), "fields": fields})
    };
    if json {
        return to_stdout(&format!("{:#}", Dataset::ALL.iter().map(describe).collect::<Value>()));
    }
    Dataset::ALL.iter().for_each(|dataset| to_stdout(&format!("{:17}{}", dataset.name(), dataset.about())));
}
