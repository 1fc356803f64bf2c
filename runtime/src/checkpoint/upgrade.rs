//! Which of a checkpoint's state an edited manifest can resume. State is kept or dropped by component.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{OperatorRecord, Record};
use crate::plan::component_of;
use crate::{Body, Facet, Failure, Operator, Plan};

/// The components that start afresh.
#[derive(Default)]
pub struct Upgrade {
    /// Those whose state the user has agreed to drop, and why it does not fit.
    pub dropped: BTreeMap<String, String>,
    /// Those that lose nothing: new ones, and changed sinks whose output was all committed.
    pub fresh: BTreeSet<String>,
}

impl Upgrade {
    /// Refuses the plan if it would lose state that `may_drop` does not name.
    pub fn of(plan: &Plan, stored: &Record, may_drop: &[String]) -> Result<Self, Failure> {
        let upgrade = Self::unchecked(plan, stored)?;
        upgrade.require_consent(may_drop).map(|()| upgrade)
    }

    /// Whether or not the user agrees.
    pub fn unchecked(plan: &Plan, stored: &Record) -> Result<Self, Failure> {
        check_topology(plan, stored)?;
        if stored.key_groups != plan.key_groups {
            return Err(Failure::refusal(format!(
                "the state is stored in {0} key groups, which cannot change. Write `key_groups: {0}`, or use \
                 another state folder",
                stored.key_groups
            )));
        }
        let mut upgrade = Self::default();
        for operator in &stored.operators {
            let component = component_of(&operator.id).to_owned();
            match objection(plan, stored, operator) {
                Some(why) if operator.is_sink && stored.settled => {
                    match heir_to_output(plan, stored, operator) {
                        Some(heir) => {
                            let why = format!("{why}, and `{heir}` would start afresh where it wrote");
                            upgrade.dropped.insert(component, why);
                        }
                        None => _ = upgrade.fresh.insert(component),
                    }
                }
                Some(why) if operator.is_sink => {
                    let why =
                        format!("{why}, and the last run ended before its output was known to be complete");
                    upgrade.dropped.insert(component, why);
                }
                Some(why) => _ = upgrade.dropped.entry(component).or_insert(why),
                None => {}
            }
        }
        for new in keeping(plan).filter(|operator| stored.operator(&operator.id).is_none()) {
            let component = component_of(&new.id);
            if stored.operators.iter().all(|other| component_of(&other.id) != component) {
                upgrade.fresh.insert(component.to_owned());
            }
        }
        while let Some((component, why)) = upgrade.next_dependent(plan, stored) {
            upgrade.dropped.insert(component, why);
        }
        Ok(upgrade)
    }

    pub fn resumes<'a>(&self, stored: &'a Record, operator: &str) -> Option<&'a OperatorRecord> {
        stored.operator(operator).filter(|_| self.keeps_component_of(operator))
    }

    pub fn keeps_component_of(&self, operator: &str) -> bool {
        let component = component_of(operator);
        !self.dropped.contains_key(component) && !self.fresh.contains(component)
    }

    /// An operator that has folded in another's updates would be told to take back rows that it never had, or
    /// would keep rows that are never taken back, if only one of the two started afresh.
    fn next_dependent(&self, plan: &Plan, stored: &Record) -> Option<(String, String)> {
        let resumes = |operator: &Operator| self.resumes(stored, &operator.id).is_some();
        let mut pairs = keeping(plan).flat_map(|reader| {
            reader
                .state
                .iter()
                .flat_map(|state| &state.follows)
                .map(move |source| (reader, &plan.operators[*source]))
        });
        pairs.find_map(|(reader, source)| {
            let [reader_id, source_id] = [reader, source].map(|it| component_of(&it.id).to_owned());
            match (resumes(reader), resumes(source)) {
                (true, false) => {
                    Some((reader_id, format!("it holds the updates of `{}`, which starts afresh", source.id)))
                }
                (false, true) => Some((
                    source_id,
                    format!("`{}` starts afresh and would need all of its earlier rows", reader.id),
                )),
                _ => None,
            }
        })
    }

    fn require_consent(&self, may_drop: &[String]) -> Result<(), Failure> {
        let unagreed = self.dropped.iter().filter(|(component, _)| !may_drop.contains(component));
        let lines: String = unagreed.map(|(component, why)| format!("\n  `{component}`: {why}")).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let flags: Vec<_> =
            self.dropped.keys().map(|component| format!("--drop-state {component}")).collect();
        Err(Failure::refusal(format!(
            "the manifest has changed, and some stored state cannot be resumed:{lines}\n\
             Undo the change, or pass `{}` to go on without that state",
            flags.join(" ")
        )))
    }
}

fn keeping(plan: &Plan) -> impl Iterator<Item = &Operator> {
    plan.operators.iter().filter(|operator| operator.state.is_some())
}

pub fn check_topology(plan: &Plan, stored: &Record) -> Result<(), Failure> {
    if stored.topology == plan.name {
        return Ok(());
    }
    Err(Failure::refusal(format!(
        "the stored state is that of the topology `{}`, and this one is `{}`. Give each topology a state \
         folder of its own, and a copy that starts from a savepoint the same `name`",
        stored.topology, plan.name
    )))
}

fn facets_of(operator: &Operator) -> &[Facet] {
    operator.state.as_ref().map_or(&[], |state| &state.facets)
}

/// A sink that would start afresh where `sink` wrote, and so could replace results that are not made again.
/// A sink's first facet says where it writes.
fn heir_to_output<'a>(plan: &'a Plan, record: &Record, sink: &OperatorRecord) -> Option<&'a str> {
    let place = sink.facets.first()?;
    let resumes =
        |it: &Operator| record.operator(&it.id).is_some_and(|stored| stored.facets == facets_of(it));
    let mut sinks = keeping(plan).filter(|it| matches!(it.body, Body::Sink(_)));
    sinks.find(|it| facets_of(it).first() == Some(place) && !resumes(it)).map(|it| component_of(&it.id))
}

/// Why the state of `stored` does not fit the plan.
fn objection(plan: &Plan, record: &Record, stored: &OperatorRecord) -> Option<String> {
    let is_same = |it: &&Operator| it.id == stored.id && matches!(it.body, Body::Sink(_)) == stored.is_sink;
    match keeping(plan).find(is_same) {
        Some(operator) => change(&stored.facets, facets_of(operator)),
        None => Some(disappearance(plan, record, stored)),
    }
}

/// A query's operators have ids that follow from what they do, so an edited one seems to have gone.
fn disappearance(plan: &Plan, record: &Record, stored: &OperatorRecord) -> String {
    let is_sibling = |operator: &Operator| component_of(&operator.id) == component_of(&stored.id);
    if !plan.operators.iter().any(is_sibling) {
        return "it is no longer in the manifest".to_owned();
    }
    let is_alike = |operator: &Operator| {
        facets_of(operator).iter().map(|it| &it.name).eq(stored.facets.iter().map(|it| &it.name))
    };
    let successors: Vec<_> = keeping(plan)
        .filter(|it| is_sibling(it) && record.operator(&it.id).is_none() && is_alike(it))
        .collect();
    if let [successor] = successors[..]
        && let Some(change) = change(&stored.facets, facets_of(successor))
    {
        return format!("{change}, in the operator `{}`", stored.id);
    }
    let said = stored.facets.iter().filter(|facet| !["", "none"].contains(&&*facet.value));
    let facets: Vec<_> = said.map(|Facet { name, value }| format!("{name} `{value}`")).collect();
    let had = if facets.is_empty() { String::new() } else { format!(", with the {}", facets.join(", ")) };
    format!("it no longer has the operator `{}`{had}", stored.id)
}

/// The first facet that differs.
fn change(stored: &[Facet], planned: &[Facet]) -> Option<String> {
    let value = |facets: &[Facet], name: &str| {
        let facet = facets.iter().find(|facet| facet.name == name && !facet.value.is_empty());
        facet.map_or("none".to_owned(), |facet| format!("`{}`", facet.value))
    };
    stored.iter().chain(planned).map(|facet| &facet.name).find_map(|name| {
        let (before, now) = (value(stored, name), value(planned, name));
        (before != now).then(|| format!("its {name} changed from {before} to {now}"))
    })
}
