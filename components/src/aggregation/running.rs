//! Aggregates with no window: the stages that they run as.

use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::{Route, Traits};

use super::Aggregation;
use super::combiner::Combiner;
use super::keyed::{Design, KeyedAggregate};
use crate::bolts::select_stage;
use crate::plan::{Inputs, Scaling, Site, Stage, Stream, natural_route};
use crate::shape::{FIRST_FIELD, RETRACT};
use crate::sql::Projection;

pub struct Running {
    pub aggregation: Aggregation,
    /// The grouping that the manifest names. It applies to the records as they come in.
    pub route: Option<Route>,
    /// Results are emitted on ticks alone.
    pub tick: Option<Duration>,
}

impl Running {
    pub fn add(self, site: &mut Site, inputs: &Inputs) -> Stream {
        let Self { aggregation, route, tick } = self;
        let (folded, mut result) = (aggregation.folded_shape(), aggregation.result_shape());
        let key = aggregation.layout.key_columns.clone();
        result.key = Some(key.clone());
        let by_key =
            if key.is_empty() || route == Some(Route::Global) { Route::Global } else { Route::Fields(key) };

        let (merging, facets) = (aggregation.merging_layout(), aggregation.facets());
        let Aggregation { input, arguments, layout, results, .. } = aggregation;
        let prepared = match &merging {
            Some(_) => {
                let reads: Vec<usize> =
                    arguments.iter().flat_map(|(_, compiled)| compiled.reads.clone()).collect();
                let (can_fail, layout) =
                    (arguments.iter().any(|(_, compiled)| compiled.can_fail), layout.clone());
                let stage = Stage::new("combine", move |opening| {
                    let arguments = Projection::new(input, arguments, &opening.dead_letters);
                    let memory_limit = opening.context.memory_limit;
                    Ok(move || Combiner::new(arguments.clone(), layout.clone(), memory_limit))
                });
                let stage =
                    stage.fed(&inputs.streams, route.unwrap_or(Route::Shuffle), reads).can_fail(can_fail);
                site.add(
                    stage
                        .part("combine")
                        .with_traits(Traits { holds: true, ..Traits::default() })
                        .emits(folded.clone(), []),
                )
            }
            // Retractions and distinct values must reach the key's own executor one by one.
            None => {
                let route = route.filter(|_| input.key.is_none()).unwrap_or_else(|| natural_route(&input));
                site.add(select_stage(inputs, route, arguments, None).part("prepare"))
            }
        };

        let layout = merging.unwrap_or(layout);
        let reads = (FIRST_FIELD..prepared.shape.width()).chain(layout.retracts.then_some(RETRACT));
        let stage = Stage::new("aggregate", move |opening| {
            let results = Projection::new(folded, results, &opening.dead_letters);
            let design = Arc::new(Design {
                emits_retractions: layout.retracts || opening.wants(0, RETRACT),
                on_ticks_only: tick.is_some(),
                tracks: opening.context.keeping.is_some(),
                most_held_changes: opening.context.most_held_changes(),
                layout,
                results,
            });
            let groups = opening.context.key_groups;
            Ok(move || KeyedAggregate::new(design.clone(), groups))
        });
        let stage =
            stage.fed(&[prepared], by_key, reads).scaled(Scaling::Threads).emits(result, []).stateful();
        site.add(stage.keeps(|_| facets).with_traits(Traits {
            holds: tick.is_none(),
            tick,
            ..Traits::default()
        }))
    }
}
