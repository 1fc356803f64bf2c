//! From a logical plan to the stages that the bolts run as.
//!
//! Conditions travel down the plan as an argument and become a filter as near their source as they can.
//! Projections travel up, and become a stage only when something needs their values. Columns that nothing
//! reads are dropped later, for the whole topology. So none of DataFusion's optimizer rules is needed.

mod aggregate;
mod join;
mod operators;
mod over;
mod positions;
mod ranking;
mod relation;
mod rows;
mod union;
mod window;
mod within;

use std::any::Any;
use std::collections::HashMap;
use std::time::Duration;

use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Distinct, Expr, JoinType, LogicalPlan, TableScan};

use self::operators::Operator;
use self::positions::positional;
use self::relation::Relation;
use super::query::{Logical, Scanned, Source};
use super::refusal::{Planned, place_of, refuse};
use crate::plan::{Inputs, Site};

/// What a bolt says beside its query.
#[derive(Clone, Copy)]
pub struct Options {
    pub ttl: Option<Duration>,
    pub tick: Option<Duration>,
}

struct Planner<'a, 'b> {
    site: &'a mut Site<'b>,
    logical: &'a Logical,
    options: Options,
    /// Whether some operator forgets by [`Options::ttl`].
    uses_ttl: bool,
    /// By source: the streams, and the WITH queries that are used more than once.
    shared: HashMap<usize, Relation>,
    operators: Vec<Operator>,
}

/// `tables` are the streams that the query reads, in the order of its sources. The result is whether
/// some operator forgets by the `ttl`.
pub fn add_stages(
    site: &mut Site,
    logical: &Logical,
    tables: Vec<Inputs>,
    options: Options,
) -> Planned<bool> {
    let streams = logical.sources.iter().enumerate().filter_map(|(index, source)| match source {
        Source::Stream { name, .. } => Some((index, name)),
        Source::With { .. } => None,
    });
    let shared = streams.zip(tables).map(|((index, name), inputs)| (index, Relation::of_table(name, inputs)));
    let mut planner =
        Planner { site, logical, options, uses_ttl: false, shared: shared.collect(), operators: Vec::new() };
    let result = planner.lower(&logical.plan, Vec::new())?;
    planner.output(result)?;
    planner.name_operators();
    planner.publish_late_records();
    Ok(planner.uses_ttl)
}

impl Planner<'_, '_> {
    /// The rows of `plan` that meet `conditions`, which are [`positional`] in its columns.
    fn lower(&mut self, plan: &LogicalPlan, conditions: Vec<Expr>) -> Planned<Relation> {
        let relation = self.lower_unplaced(plan, conditions)?;
        self.placed(relation)
    }

    /// Like [`Planner::lower`], for a step that can do without each row being put in its windows.
    fn lower_unplaced(&mut self, plan: &LogicalPlan, conditions: Vec<Expr>) -> Planned<Relation> {
        // A condition such as `random() < 0.1` is tested once, where it was written.
        let (staying, conditions): (Vec<_>, Vec<_>) = conditions.into_iter().partition(Expr::is_volatile);
        let relation = match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan, conditions),
            LogicalPlan::SubqueryAlias(alias) => self.lower_unplaced(&alias.input, conditions),
            LogicalPlan::Filter(filter) => {
                let own = split_conjunction_owned(positional(&filter.predicate, filter.input.schema())?);
                self.lower_unplaced(&filter.input, own.into_iter().chain(conditions).collect())
            }
            LogicalPlan::Projection(projection) => self.project(projection, conditions),
            LogicalPlan::Aggregate(aggregate) => self.group_by(aggregate, conditions),
            LogicalPlan::Distinct(Distinct::All(input)) => self.distinct(input, conditions),
            LogicalPlan::Union(union) => self.union(union, conditions),
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
                self.inner_joins(plan, conditions)
            }
            LogicalPlan::Join(join) if join.join_type == JoinType::Left => self.left_join(join, conditions),
            LogicalPlan::Limit(limit) => self.limit(limit, conditions),
            LogicalPlan::Window(_) => self.window_functions(plan, conditions),
            other => refuse(
                place_of(&other.expressions()),
                format!("needs a step that cannot run on a stream: {}", other.display()),
                "see docs/sql.md for what a query may use",
            ),
        }?;
        // Columns go by position, so one too many or too few would give wrong answers.
        if relation.columns.len() != plan.schema().fields().len() {
            let message = format!("has a step whose columns cannot be matched up: {}", plan.display());
            return refuse(place_of(&plan.expressions()), message, "leave out what is written twice");
        }
        self.filter(relation, staying)
    }

    fn scan(&mut self, scan: &TableScan, conditions: Vec<Expr>) -> Planned<Relation> {
        let table: &dyn Any = &*scan.source;
        let Some(&Scanned { source, .. }) = table.downcast_ref() else {
            return self
                .window_table(table.downcast_ref().expect("any other table is one of windows"), conditions);
        };
        if let Source::With { query, uses } = &self.logical.sources[source] {
            if *uses == 1 {
                return self.lower_unplaced(query, conditions);
            }
            if !self.shared.contains_key(&source) {
                let relation = self.lower(query, Vec::new())?;
                let relation = self.computed(relation)?;
                self.shared.insert(source, relation);
            }
        }
        self.filter(self.shared[&source].clone(), conditions)
    }
}
