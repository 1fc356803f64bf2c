//! The stages of `over`, and the shape of what it emits.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use orientstream_runtime::Traits;

use super::preceding::{Lag, Layout, Preceding, Source};
use super::sorter::add_sorter;
use crate::aggregation::{Aggregation, Fold};
use crate::expiry::sweep_interval;
use crate::facets::list;
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::ranking::by_key;
use crate::shape::Shape;
use crate::sql::{Compiled, Projection, spelled};
use crate::time::show_span;
use crate::types::show_type;

/// The rows that an aggregate covers, besides the current one. `None` is all that came before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Rows(Option<u64>),
    /// Those at most this many microseconds earlier, in event time or else by the clock. In event time it
    /// also covers all rows of the same instant.
    Range(Option<i64>),
}

impl Frame {
    fn shown(self, forgets: bool) -> String {
        match self {
            Self::Rows(None) | Self::Range(None) => "all preceding rows".to_owned(),
            Self::Rows(Some(rows)) => format!("{rows} preceding rows"),
            Self::Range(Some(micros)) if forgets => format!("the preceding {}", show_span(micros)),
            Self::Range(Some(micros)) => {
                format!("the preceding {}, with every row counted", show_span(micros))
            }
        }
    }
}

pub enum Call {
    RowNumber,
    Lag {
        value: Expr,
        offset: usize,
        default: Option<Expr>,
    },
    /// An expression over aggregates, as [`Aggregation::add_result`] takes it.
    Aggregate(Expr),
}

/// It emits every input field where it stood, and then one for each call.
pub struct Over {
    /// With none, there is one executor.
    pub key: Vec<usize>,
    /// The event time to sort by, or `None` for the order of arrival.
    pub time: Option<usize>,
    pub frame: Frame,
    pub calls: Vec<(String, Call)>,
}

impl Over {
    /// Returns the main stream. In event time it also publishes `late`.
    pub fn add(self, site: &mut Site, inputs: &Inputs) -> Result<Stream> {
        self.check(&inputs.shape)?;
        let Self { key, time, frame, calls } = self;
        let input = inputs.shape.clone();
        let mut aggregation = Aggregation::new(&input, Vec::new())?;
        let (mut fields, mut sources) = (input.fields().collect::<Vec<_>>(), Vec::new());
        let (mut lags, mut lag_arguments, mut lagged) = (Vec::new(), Vec::new(), Vec::new());
        for (name, call) in calls {
            if fields.iter().any(|(other, _)| *other == name) {
                return plan_err!("there would be two fields named `{name}`; rename one of them");
            }
            let (source, kind) = match call {
                Call::RowNumber => (Source::RowNumber, DataType::Int64),
                Call::Lag { value, offset, default } => {
                    let (text, value) = (spelled(&value), Compiled::new(value, &input)?);
                    let kind = value.data_type.clone();
                    lagged.push(format!("lag({text}, {offset}) ({})", show_type(&kind)));
                    let default =
                        default.map(|it| Compiled::with_type(it, &input, kind.clone())).transpose()?;
                    lags.push(Lag { argument: lag_arguments.len(), has_default: default.is_some(), offset });
                    lag_arguments.extend([value].into_iter().chain(default).map(|it| (name.clone(), it)));
                    (Source::Lag(lags.len() - 1), kind)
                }
                Call::Aggregate(expression) => {
                    aggregation.add_result(&name, expression)?;
                    let position = aggregation.results.len() - 1;
                    (Source::Aggregate(position), aggregation.results[position].1.data_type.clone())
                }
            };
            sources.push(source);
            fields.push((name, kind));
        }
        let is_distinct = |fold| matches!(fold, Fold::CountDistinct | Fold::SumDistinct);
        if matches!(frame, Frame::Rows(None) | Frame::Range(None))
            && aggregation.layout.folds.iter().any(|it| is_distinct(it.fold))
        {
            return plan_err!(
                "DISTINCT over all preceding rows would cost more with every row; \
                 bound the rows or their range, or use approx_distinct"
            );
        }

        let inputs = time.map_or(inputs.clone(), |time| add_sorter(site, inputs, &key, time).into());
        let shape = Shape::new(fields).with_times_of(&inputs.shape, Some);
        let (folded, aggregates) = (aggregation.folded_shape(), aggregation.facets());
        let Aggregation { mut arguments, layout: folds, results, .. } = aggregation;
        lags.iter_mut().for_each(|lag| lag.argument += arguments.len());
        arguments.extend(lag_arguments);
        let reads: Vec<usize> = arguments.iter().flat_map(|(_, it)| it.reads.clone()).chain(time).collect();
        let (can_fail, route) = (arguments.iter().chain(&results).any(|(_, it)| it.can_fail), by_key(&key));
        // LAG and ROW_NUMBER reach back without limit, so with them no key can be forgotten.
        let forgets = match frame {
            Frame::Range(span) if sources.iter().all(|it| matches!(it, Source::Aggregate(_))) => span,
            _ => None,
        };
        let mut facets = vec![
            ("key", crate::facets::fields(&input, key.iter().copied())),
            ("order", time.map_or("arrival", |time| input.name(time)).to_owned()),
            ("frame", frame.shown(forgets.is_some())),
            ("lags", list(lagged)),
        ];
        facets.extend(aggregates.into_iter().filter(|(name, _)| *name == "aggregates"));
        let stage = Stage::new("over", move |opening| {
            let layout = Arc::new(Layout {
                key,
                time,
                frame,
                forgets,
                arguments: Projection::new(input, arguments, &opening.dead_letters),
                results: Projection::new(folded, results, &opening.dead_letters),
                folds,
                lags,
                sources,
                tracks: opening.context.keeping.is_some(),
            });
            let groups = opening.context.key_groups;
            Ok(move || Preceding::new(layout.clone(), groups))
        });
        let tick = forgets
            .filter(|_| time.is_none())
            .map(|span| sweep_interval(std::time::Duration::from_micros(span as u64)));
        let traits = Traits { event_time: forgets.is_some() && time.is_some(), tick, ..Traits::default() };
        let stage = stage.fed(&inputs.streams, route, reads).can_fail(can_fail).keeps(|_| facets);
        Ok(site.add(stage.emits(shape, passing_all(&inputs.shape)).stateful().with_traits(traits)))
    }

    fn check(&self, input: &Shape) -> Result<()> {
        if input.key.is_some() {
            return plan_err!(
                "OVER cannot read an updating stream, since one changed row changes all that follow it; \
                 compute it before the aggregate, or aggregate in windows"
            );
        }
        if let Some(nested) = self.key.iter().find(|column| input.data_type(**column).is_nested()) {
            return plan_err!(
                "`{}` is a list or has fields, so it cannot be a key; select its parts",
                input.name(*nested)
            );
        }
        match self.time.filter(|time| !input.follows_watermark(*time)) {
            None => Ok(()),
            Some(time) => plan_err!(
                "`{}` is not an event time, so nothing says when no earlier row can come; \
                 name it in the spout's `event_time`",
                input.name(time)
            ),
        }
    }
}
