//! The stages planned so far, and their translation into what the runtime runs.

use orientstream_runtime::{Body, Context, Facet, Failure, Input, Operator, StateShape};
use orientstream_spec::Bounds;
use orientstream_spec::manifest::{Manifest, Problems, Section};

use super::files::Files;
use super::guarantee::Guarantees;
use super::region::Region;
use super::sharing::Uses;
use super::stage::Work;
use super::{Opening, Stage, Stream};
use crate::dead_letters::{DeadLetters, ERRORS, LogFile};
use crate::places::Places;
use crate::shape::FIRST_FIELD;

pub struct Planned {
    pub id: String,
    pub component: String,
    pub section: Section,
    pub bounds: Bounds,
    pub stage: Stage,
    /// The part of a query that it runs.
    pub does: Option<String>,
}

#[derive(Default)]
pub struct Graph {
    /// Every stage comes after its inputs.
    pub stages: Vec<Planned>,
    /// By `id` or `id.stream`. A sink's `id` names what it is given.
    pub(super) named: Vec<(String, Vec<Stream>)>,
    pub files: Files,
    pub(super) uses: Uses,
    pub(super) guarantees: Guarantees,
    pub problems_if_stateful: Problems,
    /// What the user should know of a manifest that is valid.
    pub warnings: Problems,
    pub threads: u32,
    pub key_groups: u32,
    pub(super) region: Region,
}

/// For each stream of a stage, which columns are read. An unread stream has no entries.
pub type Wanted = Vec<Vec<bool>>;

type Prepare = Box<dyn FnOnce(&Context) -> Result<Opening<'_>, Failure> + Send>;

impl Graph {
    /// `wanted`, with a number after it if a stage has that id.
    pub fn unused_id(&self, wanted: &str) -> String {
        let mut ids =
            std::iter::once(wanted.to_owned()).chain((2..).map(|repeat| format!("{wanted}-{repeat}")));
        ids.find(|id| self.stages.iter().all(|other| other.id != *id)).unwrap_or_default()
    }

    /// Works back from the sinks to the columns that each stage must really produce.
    pub fn wanted(&self) -> Vec<Wanted> {
        let mut wanted: Vec<Wanted> =
            self.stages.iter().map(|it| vec![Vec::new(); it.stage.outlets.len()]).collect();
        for (index, Planned { stage, .. }) in self.stages.iter().enumerate().rev() {
            let (upstream, own) = wanted.split_at_mut(index);
            // Whoever reads the errors wants to know of every field that is wrong, used or not.
            if !own[0][ERRORS].is_empty() && stage.can_fail {
                let shape = &stage.outlets[0].shape;
                own[0][0].resize(shape.width(), false);
                own[0][0][shape.columns()].fill(true);
            }
            for feed in &stage.feeds {
                let columns = &mut upstream[feed.stream.stage][feed.stream.number];
                columns.resize(feed.stream.shape.width(), false);
                stage.needs(feed, &own[0]).into_iter().for_each(|column| columns[column] = true);
            }
        }
        wanted
    }

    pub fn into_operators(
        self,
        manifest: &Manifest,
        [log, late_log]: &[LogFile; 2],
        places: &Places,
    ) -> Vec<Operator> {
        let (wanted, mut updates, secrets) = (self.wanted(), self.updates().into_iter(), &manifest.secrets);
        let operator =
            |(Planned { id, component, section, bounds, stage, .. }, wanted): (Planned, Wanted)| {
                let updates = updates.next().filter(|_| stage.stateful).unwrap_or_default();
                let facet = |(name, value): (&str, String)| Facet {
                    name: name.to_owned(),
                    value: secrets.mask(&value),
                };
                let state = stage.facets.map(|facets| StateShape {
                    facets: facets(&wanted)
                        .into_iter()
                        .chain(updates.facet(&manifest.components))
                        .map(facet)
                        .collect(),
                    follows: updates.sources,
                    division: stage.division,
                });
                let (places, secrets, log, late_log) =
                    (places.clone(), secrets.clone(), log.clone(), late_log.clone());
                let others = self.region.elsewhere.iter().filter(|(other, _)| *other == id);
                let elsewhere: Vec<Vec<bool>> = others.map(|(_, columns)| columns.clone()).collect();
                let opening: Prepare = Box::new(move |context| {
                    let (log, late_log) = (log.open(context)?, late_log.open(context)?);
                    let log = wanted[ERRORS].is_empty().then_some(log);
                    // What fails for fewer columns also fails for more.
                    let own = wanted[0].iter().enumerate().skip(FIRST_FIELD).filter(|(_, wanted)| **wanted);
                    let is_echo =
                        elsewhere.iter().any(|other| own.clone().all(|(it, _)| other.get(it) == Some(&true)));
                    let dead_letters =
                        DeadLetters { component, places: places.clone(), secrets, log, is_echo };
                    Ok(Opening { context, wanted, elsewhere, dead_letters, late_log, places })
                });
                let body = match stage.work {
                    Work::Reader(open) => Body::Spout(Box::new(move |context| open(&opening(context)?))),
                    Work::Bolt(open) => {
                        let open = Box::new(move |context: &Context| open(&opening(context)?));
                        if section == Section::Sink && stage.part.is_none() {
                            Body::Sink(open)
                        } else {
                            Body::Bolt(open)
                        }
                    }
                };
                let feeds = stage.feeds.into_iter();
                let inputs = feeds.map(|it| Input {
                    operator: it.stream.stage,
                    stream: it.stream.number,
                    route: it.route,
                });
                Operator {
                    id,
                    kind: stage.kind.to_owned(),
                    inputs: inputs.collect(),
                    bounds,
                    traits: stage.traits,
                    state,
                    body,
                }
            };
        self.stages.into_iter().zip(wanted).map(operator).collect()
    }
}
