//! The first records of a file or a topic, read by the spout that the manifest will have.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use orientstream_components::own::{self, Setup, Sink, register_sink};
use orientstream_components::{
    Inferred, Loaded, Options, Sheet, infer_from_json, infer_from_table, load_bytes, record,
};
use orientstream_runtime::{Ending, Topology};
use orientstream_spec::Tunable;
use serde_json::Value;

use crate::exit::Exit;

const MOST_RECORDS: usize = 1000;
const MOST_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

static TAKEN: Mutex<(Vec<Vec<u8>>, usize)> = Mutex::new((Vec::new(), 0));

/// Fills in `fields`, and returns the keys that say how the records are written.
pub fn infer(
    source: &[String],
    manifest: &Path,
    is_topic: bool,
    fields: &mut Inferred,
) -> Result<Vec<String>, Exit> {
    let mut source = Vec::from_iter(source.iter().filter(|key| !key.starts_with("stop_at_end:")).cloned());
    source.extend(is_topic.then(|| "stop_at_end: true".to_owned()));
    let (mut lines, unreadable) = read(&source, manifest, "lines")?;
    // Western spreadsheets save it, and it can read any byte.
    let is_stated = source.iter().any(|key| key.starts_with("encoding:"));
    let encoding = (unreadable > 0 && !is_topic && !is_stated).then(|| "encoding: windows-1252".to_owned());
    if let Some(encoding) = &encoding {
        source.push(encoding.clone());
        lines = read(&source, manifest, "lines")?.0;
    }
    let keys = |format: &str| Ok(Vec::from_iter([format!("format: {format}")].into_iter().chain(encoding)));
    let first = lines.iter().map(|line| line.trim_ascii()).find(|line| !line.is_empty());
    let Some(first) = first.or((unreadable > 0).then_some(&[0])) else {
        return Err(Exit::Usage(format!(
            "the {} has no record to infer fields from",
            if is_topic { "topic" } else { "file" }
        )));
    };
    if is_topic && (first[0] == 0 || unreadable > lines.len() as u64) {
        return Err(Exit::Usage(
            "the topic does not hold text; for Avro, write `format: avro`, `registry` and the schema's fields by hand"
                .into(),
        ));
    }
    let count = |is_so: fn(&[u8]) -> bool| lines.iter().filter(|line| is_so(line.trim_ascii())).count();
    if 2 * count(|line| line.contains(&0)) > lines.len() {
        return Err(Exit::Usage("the sample is not text; give a file of JSON, CSV or lines".into()));
    }
    if matches!(first[0], b'{' | b'[') || 2 * count(|line| line.starts_with(b"{\"")) > lines.len() {
        // A file may have an array of objects, or objects that span lines.
        let (records, _) = read(&source, manifest, "json")?;
        let records =
            Vec::<Value>::from_iter(records.iter().filter_map(|it| serde_json::from_slice(it).ok()));
        *fields = infer_from_json(&records);
        if !fields.is_empty() {
            return keys("json");
        }
    }
    // A topic's rows have no header to name their fields.
    let table = Sheet::of(lines.join(&b'\n'), &[]).ok().filter(|_| !is_topic);
    match table.and_then(|sheet| Some((infer_from_table(&sheet)?, sheet.delimiter()))) {
        Some(((found, notation), delimiter)) => {
            *fields = found;
            keys(if delimiter == b'\t' { "tsv" } else { "csv" }).map(|keys| [keys, notation].concat())
        }
        None => keys("lines"),
    }
}

/// Also returns how many records could not be read.
fn read(source: &[String], path: &Path, format: &str) -> Result<(Vec<Vec<u8>>, u64), Exit> {
    register_sink::<Taker>("init-sample");
    let manifest = format!(
        "version: 1\nname: init\nspouts:\n  input:\n    {}\n    format: {format}\n    raw: record\n    check_format: false\n\
         sinks:\n  sample: {{type: init-sample, from: input, grouping: global}}\n  errors: {{type: count, from: input.errors}}",
        source.join("\n    ")
    );
    let Loaded { plan, secrets, .. } =
        load_bytes(manifest.as_bytes(), path, &Options::default()).map_err(Exit::Manifest)?;
    let topology = Topology::start(plan, Arc::new(|_| {})).map_err(|failure| Exit::of(&failure, &secrets))?;
    let (handle, deadline, mut sampled) = (topology.handle(), Instant::now() + PATIENCE, topology.handle());
    let ending = std::thread::spawn(move || while sampled.sample().is_some() {});
    let taken = || TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    while !ending.is_finished() && !is_enough(&taken()) && Instant::now() < deadline {
        std::thread::sleep(POLL);
    }
    handle.stop(Ending::Stopped);
    let (outcome, records) = (topology.wait(), std::mem::take(&mut *taken()).0);
    outcome.failure.map_or(Ok((records, outcome.dead_letters)), |failure| Err(Exit::of(&failure, &secrets)))
}

fn is_enough((records, bytes): &(Vec<Vec<u8>>, usize)) -> bool {
    records.len() >= MOST_RECORDS || *bytes >= MOST_BYTES
}

record! {
    struct Raw { record: Vec<u8> }
}

struct Taker;

impl Sink for Taker {
    type In = Raw;
    type Key = ();

    fn new(_: &mut Setup) -> own::Result<Self> {
        Ok(Self)
    }

    fn write(&mut self, Raw { record }: Raw) -> own::Result {
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_enough(&taken) {
            taken.1 += record.len();
            taken.0.push(record);
        }
        Ok(())
    }

    fn flush(&mut self) -> own::Result {
        Ok(())
    }
}
