//! What a component must know of the region that it is planned in: the primary query, or one optional query.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use orientstream_spec::manifest::{Problems, Section, Setting};
use parking_lot::Mutex;

use super::graph::{Graph, Planned};
use super::stage::Work;
use super::{Inputs, Site, Stage, Stream};
use crate::formats::Layouts;
use crate::optional::{
    Intake, Lead, Marking, PARTIAL, Skip, Suspects, WindowReach, gaps_stage, marking_stage,
};

#[derive(Clone, Default)]
pub struct Region {
    /// `None` for the primary.
    pub sink: Option<String>,
    /// The primary's spouts that optional queries share.
    pub leads: HashMap<String, Arc<Lead>>,
    /// An optional query's spouts.
    pub intakes: HashMap<String, Intake>,
    /// The stages that other regions run on every record, each with the columns that it produces there.
    pub elsewhere: Vec<(String, Vec<bool>)>,
    /// By component, among all regions.
    pub shared: Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>,
    pub suspects: Suspects,
    pub windows: Vec<WindowReach>,
    /// How its sink marks partial results, if it does.
    pub marking: Option<Marking>,
}

impl Region {
    fn skipping(&self) -> Vec<Arc<Skip>> {
        let skip = |intake: &Intake| if let Intake::Skip(skip) = intake { Some(skip.clone()) } else { None };
        self.intakes.values().filter_map(skip).collect()
    }
}

impl Site<'_> {
    /// The sink of the optional query that this instance of the component belongs to.
    pub fn optional_sink(&self) -> Option<String> {
        self.graph.region.sink.clone()
    }

    /// One value for all of this component's instances.
    pub fn among_regions<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut shared = self.graph.region.shared.lock();
        let value = shared.entry(self.component.id.value.clone()).or_insert_with(|| Arc::new(make()));
        value.clone().downcast().expect("a component shares one type of value")
    }

    /// Whether this spout goes as fast as the primary's instance of it, and so needs no pace.
    pub fn is_led(&self) -> bool {
        self.graph.region.intakes.get(&self.component.id.value).is_some_and(|intake| match intake {
            Intake::Skip(_) => true,
            Intake::CatchUp(catch_up) => catch_up.lead.is_some(),
        })
    }

    /// Makes a spout's `reader` lead optional queries, or follow the primary. Returns it with the layouts by which
    /// its blocks are decoded.
    pub fn linked(&self, mut reader: Stage, mut layouts: Layouts) -> (Stage, Layouts) {
        let (region, id) = (&self.graph.region, &self.component.id.value);
        let follow = self.component.node.get("follow");
        let follows = follow.and_then(|node| bool::read(node, "follow", &mut Problems::default()));
        let kind = (reader.traits.reads_once, follows == Some(true));
        reader.work = match (reader.work, region.leads.get(id).cloned(), region.intakes.get(id).cloned()) {
            (Work::Reader(open), Some(lead), _) => {
                lead.layouts.get_or_init(|| layouts.clone());
                Work::Reader(Box::new(move |opening| {
                    lead.open(opening.context.keeping.as_ref(), kind, || open(opening))
                }))
            }
            (Work::Reader(open), _, Some(Intake::CatchUp(catch_up))) => {
                Work::Reader(Box::new(move |opening| {
                    catch_up.open(opening.context, opening.places.clone(), || open(opening))
                }))
            }
            (_, _, Some(Intake::Skip(skip))) => {
                layouts = skip.lead.layouts.get().cloned().unwrap_or(layouts);
                Work::Reader(Box::new(move |opening| skip.open(opening.context)))
            }
            (work, ..) => work,
        };
        (reader, layouts)
    }

    /// In a `skip` query, follows an origin of watermarks with the stage that places gaps in event time.
    pub fn watch_gaps(&mut self, timed: Stream, max_delay: i64, idle_after: Duration) {
        if !self.graph.region.skipping().is_empty() {
            self.add(gaps_stage(timed, max_delay, idle_after, self.graph.region.suspects.clone()));
        }
    }

    pub fn note_window(&mut self, reach: WindowReach) {
        self.graph.region.windows.push(reach);
    }

    /// For a `skip` sink behind windows, adds the field that marks partial results.
    pub(super) fn marked(&mut self, inputs: Inputs) -> Option<Inputs> {
        let spouts = self.graph.region.skipping();
        if self.component.section != Section::Sink
            || spouts.is_empty()
            || !self.graph.stages.iter().any(has_windows)
        {
            return Some(inputs);
        }
        let format = self.component.node.get("format");
        let is_bare = |name: &str| ["lines", "raw"].iter().any(|bare| name.trim().eq_ignore_ascii_case(bare));
        if let Some(format) = format.filter(|format| format.as_str().is_some_and(is_bare)) {
            let message = "may skip a part of a window, and this format cannot mark that";
            return self.refuse(format.place, message, "write `format: json`, or `optional: catch_up`");
        }
        if inputs.shape.find(PARTIAL).is_some() {
            let message = format!("reads a field `{PARTIAL}`, which is how partial windows are marked");
            return self.refuse(self.component.id.place, &message, "rename the field");
        }
        let marking = match self.graph.keeps_to_windows() {
            true => Marking::by_window(&inputs.shape, WindowReach::widest(&self.graph.region.windows)),
            false => Marking::AfterFirstGap,
        };
        self.graph.region.marking = Some(marking);
        Some(self.add(marking_stage(&inputs, marking, self.graph.region.suspects.clone(), spouts)).into())
    }
}

fn has_windows(Planned { stage, .. }: &Planned) -> bool {
    stage.kind == "window" || stage.outlets[0].shape.window.is_some()
}

impl Graph {
    /// Whether each result depends only on the records whose event time is in its window.
    fn keeps_to_windows(&self) -> bool {
        let mut follows_state = Vec::new();
        self.stages.iter().all(|Planned { stage, .. }| {
            let is_after_state = stage.feeds.iter().any(|feed| follows_state[feed.stream.stage]);
            follows_state.push(is_after_state || stage.stateful);
            match stage.kind {
                "clock" => false,
                "window" => stage.traits.event_time && !(is_after_state && stage.traits.window.is_some()),
                _ => !stage.stateful || stage.feeds.iter().all(|feed| feed.stream.shape.window.is_some()),
            }
        })
    }
}
