//! A planned topology as `explain` shows it.

use std::fmt;

use orientstream_runtime::{Plan, Route};
use orientstream_spec::ibloc::Budget;
use orientstream_spec::manifest::{Manifest, Problem, Section};
use orientstream_spec::units::{show_rate, show_seconds};
use orientstream_spec::{Bounds, OptionalMode, Slo};
use serde::Serialize;

use super::graph::{Graph, Planned, Wanted};
use super::guarantee::Delivery;
use super::stage::Feed;
use crate::dead_letters::ERRORS;
use crate::optional::{Marking, PARTIAL};
use crate::types::show_type;

#[derive(Debug, Serialize)]
pub struct Explanation {
    name: String,
    slo: Slo,
    /// Where checkpoints are kept.
    checkpoint_interval_seconds: f64,
    operators: Vec<Operator>,
    /// The primary query and then the optional ones, if there are any.
    regions: Vec<Region>,
    /// What the user should know, although the manifest is valid.
    pub warnings: Vec<Problem>,
}

#[derive(Debug, Serialize)]
struct Region {
    sinks: Vec<String>,
    optional: Option<OptionalMode>,
    /// What its sinks can count on.
    gets: String,
    operators: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Operator {
    id: String,
    component: String,
    kind: &'static str,
    /// The part of a query that it runs.
    does: Option<String>,
    parallelism: Bounds,
    inputs: Vec<Input>,
    fields: Vec<Field>,
    /// The key of an updating stream.
    key: Option<Vec<String>>,
    /// For a sink, where checkpoints are kept.
    guarantee: Option<Delivery>,
    guarantee_without_state: Option<Delivery>,
    /// Why the sink cannot be exactly once.
    guarantee_limit: Option<String>,
}

#[derive(Debug, Serialize)]
struct Input {
    from: String,
    grouping: String,
}

#[derive(Debug, Serialize)]
struct Field {
    name: String,
    r#type: String,
    /// Whether anything downstream reads it.
    used: bool,
}

impl Explanation {
    pub(super) fn new(manifest: &Manifest, graph: &Graph) -> Self {
        let operator = |(planned, wanted): (&Planned, Wanted)| {
            let shape = &planned.stage.outlets[0].shape;
            let field = |column| Field {
                name: shape.name(column).to_owned(),
                r#type: show_type(shape.data_type(column)),
                used: wanted[0].get(column) == Some(&true),
            };
            let is_sink = planned.section == Section::Sink && planned.stage.part.is_none();
            let promise = graph.guarantees.promises.iter().find(|it| is_sink && it.sink == planned.component);
            Operator {
                id: planned.id.clone(),
                component: planned.component.clone(),
                kind: planned.stage.kind,
                does: planned.does.as_ref().map(|does| manifest.secrets.mask(does)),
                parallelism: planned.bounds,
                inputs: planned.stage.feeds.iter().map(|feed| Input::new(feed, graph)).collect(),
                fields: shape.columns().map(field).collect(),
                key: shape
                    .key
                    .as_ref()
                    .map(|key| key.iter().map(|column| shape.name(*column).to_owned()).collect()),
                guarantee: promise.map(|promise| promise.delivery),
                guarantee_without_state: promise.map(|promise| promise.delivery.without_checkpoints()),
                guarantee_limit: promise.and_then(|it| Some(format!("it {}", it.obstacle.as_ref()?))),
            }
        };
        let operators = graph.stages.iter().zip(graph.wanted()).map(operator).collect();
        let (name, slo) = (manifest.secrets.mask(&manifest.name), manifest.policy.slo());
        let warnings = graph.warnings.all().to_vec();
        Self { name, slo, checkpoint_interval_seconds: 0.0, operators, regions: Vec::new(), warnings }
    }

    pub(super) fn note_region(&mut self, optional: Option<OptionalMode>, graph: &Graph) {
        let skipped = "the records for which there is room, with every gap recorded";
        let gets = match (optional, graph.region.marking) {
            (None, _) => "every record, within the SLO".to_owned(),
            (Some(OptionalMode::CatchUp), _) => "every record, when there is room".to_owned(),
            (Some(OptionalMode::Skip), None) => skipped.to_owned(),
            (_, Some(Marking::ByWindow { .. })) => {
                format!("{skipped}; `{PARTIAL}` marks each window that a gap may touch")
            }
            (_, Some(Marking::AfterFirstGap)) => {
                format!("{skipped}; `{PARTIAL}` marks every result after the first gap")
            }
        };
        let sinks = graph.stages.iter().filter(|it| it.section == Section::Sink && it.stage.part.is_none());
        let (sinks, operators) =
            (sinks.map(|it| it.id.clone()).collect(), graph.stages.iter().map(|it| it.id.clone()).collect());
        self.regions.push(Region { sinks, optional, gets, operators });
    }

    pub(super) fn note_checkpoints(&mut self, plan: &Plan) {
        let written = plan.checkpoint_interval.map(|interval| interval.as_secs_f64());
        self.checkpoint_interval_seconds = written.unwrap_or_else(|| Budget::of(&plan.describe()).commit);
    }
}

impl Input {
    fn new(feed: &Feed, graph: &Graph) -> Self {
        let names = |columns: &[usize]| {
            columns.iter().map(|it| feed.stream.shape.name(*it)).collect::<Vec<_>>().join(", ")
        };
        let grouping = match &feed.route {
            Route::Shuffle => "shuffle".to_owned(),
            Route::All => "all".to_owned(),
            Route::Global => "global".to_owned(),
            Route::Fields(columns) => format!("fields({})", names(columns)),
            Route::PartialKey(columns) => format!("partial_key({})", names(columns)),
            Route::Direct(column) => format!("direct({})", names(&[*column])),
        };
        let source = &graph.stages[feed.stream.stage];
        let from = match feed.stream.number {
            0 => source.id.clone(),
            ERRORS => format!("{}.errors", source.id),
            other => format!("{}.{}", source.id, source.stage.outlets[other].name),
        };
        Self { from, grouping }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: p99 under {}", self.name, show_seconds(self.slo.latency_seconds))?;
        match self.slo.throughput {
            Some(rate) => writeln!(out, ", with room for {}", show_rate(rate))?,
            None => writeln!(out)?,
        }
        writeln!(
            out,
            "With --state-dir, a checkpoint every {}",
            show_seconds(self.checkpoint_interval_seconds)
        )?;
        for operator in &self.operators {
            let executors = match operator.parallelism {
                Bounds { max: 1, .. } => "1 executor".to_owned(),
                Bounds { min, max, .. } if min == max => format!("{max} executors, pinned"),
                Bounds { min, max, start } => format!("{min} to {max} executors, tuned from {start}"),
            };
            writeln!(out, "\n{} ({}; {executors})", operator.id, operator.kind)?;
            if let Some(does) = &operator.does {
                writeln!(out, "  does       {does}")?;
            }
            for Input { from, grouping } in &operator.inputs {
                writeln!(out, "  from       {from}, grouping {grouping}")?;
            }
            let field =
                |it: &Field| format!("{} {}{}", it.name, it.r#type, if it.used { "" } else { " (unused)" });
            if !operator.fields.is_empty() {
                writeln!(
                    out,
                    "  emits      {}",
                    operator.fields.iter().map(field).collect::<Vec<_>>().join(", ")
                )?;
            }
            if let Some(key) = &operator.key {
                writeln!(out, "  updating   by ({})", key.join(", "))?;
            }
            if let (Some(with), Some(without)) = (operator.guarantee, operator.guarantee_without_state) {
                let rest = match &operator.guarantee_limit {
                    Some(limit) => format!(", since {limit}"),
                    None if with == without => String::new(),
                    None => format!(" with --state-dir, {} without", without.name()),
                };
                writeln!(out, "  guarantee  {}{rest}", with.name())?;
            }
        }
        for (priority, Region { sinks, optional, gets, operators }) in self.regions.iter().enumerate() {
            match optional {
                None => writeln!(out, "\nThe primary query: {}", sinks.join(", "))?,
                Some(mode) => {
                    writeln!(out, "\nOptional query {priority}: {} ({})", sinks.join(", "), mode.name())?
                }
            }
            writeln!(out, "  runs       {}\n  gets       {gets}", operators.join(", "))?;
        }
        Ok(())
    }
}
