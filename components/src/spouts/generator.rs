use std::io;
use std::time::{Duration, Instant};

use orientstream_datasets::{Dataset, Generator, Parameters};
use orientstream_spec::manifest::{Count, Node, Problems, Setting, choose};
use orientstream_spec::settings;

use super::lines::LineSpout;
use super::pace::Pace;
use super::progress::Progress;
use crate::formats::Decoding;
use crate::input::{Chunk, Chunks};
use crate::plan::{Site, Stage};
use crate::registry::ComponentType;
use crate::time::{EventTime, add_event_time};
use crate::types::parse_type;

/// Small enough that a paced generator does its work as it goes.
const CHUNK_BYTES: usize = 64 << 10;

settings! {
    /// Makes up records. The same seed gives the same ones.
    pub struct GeneratorSpout {
        /// What to generate. `explain` shows its fields.
        dataset: DatasetName,
        /// The seed.
        seed: u64 = "0",
        /// The number of distinct words, codes, ids, devices, vehicles or open auctions.
        keys: Option<Count>,
        /// TPC-H's scale factor, by default 1, or the millions of events in Nexmark's whole stream.
        scale: Option<f64>,
        /// The most records. Left out, only TPC-H's tables, `roads` and a data set with a `scale` end.
        count: Option<u64>,
        /// The field that says when each record happened, for windows and joins.
        event_time: Option<EventTime>,
        /// Paces the records. The spout ends after the last step.
        rate: Option<Pace>,
    }
}

#[derive(Clone, Copy, Debug)]
struct DatasetName(Dataset);

impl Setting for DatasetName {
    fn expects() -> String {
        Dataset::ALL.iter().map(|dataset| format!("`{}`", dataset.name())).collect::<Vec<_>>().join(" or ")
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        choose(
            node,
            key,
            &Dataset::ALL.iter().map(|dataset| (dataset.name(), Self(*dataset))).collect::<Vec<_>>(),
            problems,
        )
    }
}

impl ComponentType for GeneratorSpout {
    fn plan(self, site: &mut Site) -> Option<()> {
        let (DatasetName(dataset), name) = (self.dataset, site.component.id.value.clone());
        let parameters =
            Parameters { seed: self.seed, keys: self.keys.map(|keys| keys.0.into()), scale: self.scale };
        if let Some((key, reason)) = dataset.objection(parameters) {
            let message = format!("cannot use its `{key}`: {reason}");
            return site.refuse(site.component.id.place, &message, &format!("correct or remove `{key}`"));
        }
        let schedule = self.rate.and_then(|rate| rate.schedule(site));
        let field = |(name, kind): &(&str, &str)| {
            ((*name).to_owned(), parse_type(kind).expect("a data set has known types"))
        };
        let decoding = dataset
            .fields()
            .map_or(Decoding::lines(), |fields| Decoding::json(fields.iter().map(field).collect()));
        let reader = Stage::reader(move |opening| {
            let start = Progress::resumed(opening.context)?;
            let taken = start.as_ref().map_or(0, |start| start.records);
            let origin = opening.places.origin(format!("{name}:"));
            let source = Generated {
                generator: dataset.generator_with(parameters),
                start: Some(Chunk::Start { origin, name, lines_before: taken }),
                to_skip: taken,
                left: self.count.unwrap_or(u64::MAX).saturating_sub(taken),
            };
            Ok(LineSpout::new(Box::new(source), schedule, start))
        });
        let or_default = |value: Option<String>| value.unwrap_or("left out".to_owned());
        let facets = vec![
            ("type", "generator".to_owned()),
            ("dataset", dataset.name().to_owned()),
            ("seed", parameters.seed.to_string()),
            ("keys", or_default(parameters.keys.map(|keys| keys.to_string()))),
            ("scale", or_default(parameters.scale.map(|scale| scale.to_string()))),
        ];
        let decoded = decoding.add(site, reader.keeps(|_| facets));
        add_event_time(site, decoded, self.event_time)
    }
}

struct Generated {
    generator: Box<dyn Generator>,
    start: Option<Chunk>,
    /// The records of earlier runs, which are made again since each follows from those before it.
    to_skip: u64,
    left: u64,
}

impl Chunks for Generated {
    fn next(&mut self, _: usize, _: Duration) -> io::Result<Chunk> {
        if let Some(start) = self.start.take() {
            return Ok(start);
        }
        let is_skipping = self.to_skip > 0 && self.left > 0;
        let left = if is_skipping { &mut self.to_skip } else { &mut self.left };
        let mut lines = Vec::with_capacity(CHUNK_BYTES + 1024);
        while *left > 0 && lines.len() < CHUNK_BYTES && self.generator.write_next(&mut lines) {
            lines.push(b'\n');
            *left -= 1;
        }
        Ok(match () {
            () if lines.is_empty() => Chunk::End,
            () if is_skipping => Chunk::Skipped,
            () => Chunk::Lines(lines, Instant::now()),
        })
    }
}
