//! GROUP BY and DISTINCT, over windows or over all time.

use datafusion_expr::utils::grouping_set_to_exprlist;
use datafusion_expr::{Aggregate, Expr, LogicalPlan};

use super::Planner;
use super::positions::{all_positional, at, position, split};
use super::relation::{Column, Names, Relation};
use crate::aggregation::{Aggregation, Running};
use crate::plan::Site;
use crate::sql::refusal::{Planned, blaming};
use crate::types::TIMESTAMP;
use crate::windows::{WINDOW_FIELDS, Windowed};

impl Planner<'_, '_> {
    pub(super) fn group_by(&mut self, aggregate: &Aggregate, conditions: Vec<Expr>) -> Planned<Relation> {
        // A key that is written twice is one column.
        let keys: Vec<Expr> = grouping_set_to_exprlist(&aggregate.group_expr)?.into_iter().cloned().collect();
        let keys = all_positional(&keys, aggregate.input.schema())?;
        let calls = all_positional(&aggregate.aggr_expr, aggregate.input.schema())?;
        // A timestamp may be a window's bound, and a filter on that would keep the aggregate from its windows.
        let is_time = |column| *aggregate.schema.field(column).data_type() == TIMESTAMP;
        let (below, having) =
            split(conditions, |column| position(keys.get(column)?).filter(|_| !is_time(column)));
        let input = self.lower_unplaced(&aggregate.input, below)?;
        let groups = self.aggregate(input, &keys, &calls)?;
        self.filter(groups, having)
    }

    pub(super) fn distinct(&mut self, input: &LogicalPlan, conditions: Vec<Expr>) -> Planned<Relation> {
        let input = self.lower_unplaced(input, conditions)?;
        let keys: Vec<Expr> = (0..input.columns.len()).map(at).collect();
        self.aggregate(input, &keys, &[])
    }

    /// A table of the keys and then the calls.
    fn aggregate(&mut self, mut input: Relation, keys: &[Expr], calls: &[Expr]) -> Planned<Relation> {
        if input.unplaced.is_none() || input.grouped(keys, calls)?.is_none() {
            input = self.placed(input)?;
            input = self.ready_for(input, &[keys, calls].concat())?;
        }
        let grouped = input.grouped(keys, calls)?;
        let bound = |position: usize| *grouped.as_ref()?.bounds.get(position)?;
        let columns: Vec<Column> = keys.iter().chain(calls).map(|it| input.column(it)).collect();

        // The stream has the window's fields, the other keys and the calls.
        let mut names = Names::default();
        let mut fields: Vec<String> =
            grouped.iter().flat_map(|_| WINDOW_FIELDS).map(|it| names.fresh(it)).collect();
        let (mut sources, mut own_keys, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (position, column) in columns.iter().enumerate() {
            sources.push(bound(position).unwrap_or(fields.len()));
            if bound(position).is_none() {
                let name = names.fresh(&column.name);
                let group = if position < keys.len() { &mut own_keys } else { &mut results };
                group.push((name.clone(), column.value.clone()));
                fields.push(name);
            }
        }
        let mut aggregation = Aggregation::new(&input.inputs.shape, own_keys)?;
        for (name, call) in results {
            aggregation.add_result(&name, call.clone()).map_err(blaming(&call))?;
        }

        // The operator's id comes from this, and must outlive a reordering of the results.
        let mut shown: Vec<String> = calls.iter().map(|call| input.show(call)).collect();
        shown.sort();
        let does = format!("{} GROUP BY ({})", shown.join(", "), input.show_all(keys)).trim().to_owned();
        let tick = self.options.tick;
        let (kind, does) = match &grouped {
            Some(grouped) => ("window", format!("{does} in {}", grouped.shown)),
            None => ("aggregate", does),
        };
        let add = |site: &mut Site| match &grouped {
            Some(grouped) => {
                let windowed =
                    Windowed { aggregation, windows: grouped.windows, allowed_lateness: 0, route: None };
                Ok(windowed.add(site, &input.inputs))
            }
            None => Ok(Running { aggregation, route: None, tick }.add(site, &input.inputs)),
        };
        let groups = self.operator(kind, does, &[&input], add)?;
        let named = |(written, source): (&Column, usize)| {
            Column::new(&written.name, groups.columns[source].value.clone())
        };
        Ok(Relation { columns: columns.iter().zip(sources).map(named).collect(), ..groups })
    }
}
