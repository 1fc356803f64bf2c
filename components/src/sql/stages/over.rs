//! Functions with OVER: LAG, ROW_NUMBER and aggregates of a key's preceding rows.

use arrow::datatypes::{DataType, IntervalUnit};
use datafusion_common::ScalarValue;
use datafusion_expr::expr::{AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion_expr::{
    Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};

use super::Planner;
use super::positions::{all_positional, position, split};
use super::ranking::{Ranking, rank_bound};
use super::relation::{Column, Names, Relation};
use crate::over::{Call, Frame, Over};
use crate::sql::interval::micros_of_value;
use crate::sql::refusal::{Planned, place_of, refuse, unbuildable};
use crate::time::LONGEST_SPAN;

/// One call, positional in the input, and the column that it fills.
struct Function {
    call: WindowFunction,
    column: usize,
}

impl Planner<'_, '_> {
    /// DataFusion makes a step for each order. They are taken together, so that a top-N can come last
    /// and the others see every row.
    pub(super) fn window_functions(
        &mut self,
        mut plan: &LogicalPlan,
        conditions: Vec<Expr>,
    ) -> Planned<Relation> {
        let mut functions = Vec::new();
        while let LogicalPlan::Window(window) = plan {
            plan = &window.input;
            for (index, call) in all_positional(&window.window_expr, plan.schema())?.into_iter().enumerate() {
                let Expr::WindowFunction(call) = call else { unreachable!("a window step holds only calls") };
                functions.push(Function { call: *call, column: plan.schema().fields().len() + index });
            }
        }
        let in_every_key = |column| {
            functions
                .iter()
                .all(|it| it.call.params.partition_by.iter().any(|key| position(key) == Some(column)))
        };
        let (below, mut above) = split(conditions, |column| in_every_key(column).then_some(column));
        let mut relation = self.lower(plan, below)?;
        let width = relation.columns.len();

        let limit_of = |it: &Function| {
            let bounds = above.iter().filter_map(|condition| Some(rank_bound(condition, it.column)?.0));
            bounds.min().filter(|_| it.call.fun.name() == "row_number" && !it.call.params.order_by.is_empty())
        };
        let top = functions.iter().enumerate().find_map(|(index, it)| Some((index, limit_of(it)?)));
        let top = top.map(|(index, limit)| (functions.remove(index), limit));
        let mut filled: Vec<usize> = (0..width).collect();
        while let Some(first) = functions.first().map(|it| it.call.params.clone()) {
            let alike = |it: &mut Function| {
                let WindowFunctionParams { partition_by, order_by, window_frame, .. } = &it.call.params;
                (partition_by, order_by, window_frame)
                    == (&first.partition_by, &first.order_by, &first.window_frame)
            };
            let together: Vec<Function> = functions.extract_if(.., alike).collect();
            filled.extend(together.iter().map(|it| it.column));
            relation = self.over(relation, &first, &together)?;
        }
        if let Some((Function { call, column }, limit)) = top {
            let WindowFunctionParams { partition_by, order_by, .. } = call.params;
            relation = self.rank(relation, Ranking { partition_by, order_by, limit, numbered: true })?;
            above.retain(|condition| rank_bound(condition, column).is_none_or(|(_, whole)| !whole));
            filled.push(column);
        }
        relation.reorder(filled);
        self.filter(relation, above)
    }

    /// The table with a column more for each of `functions`, which all have the rows of `shared`.
    fn over(
        &mut self,
        input: Relation,
        shared: &WindowFunctionParams,
        functions: &[Function],
    ) -> Planned<Relation> {
        let name = functions[0].call.fun.name().to_uppercase();
        let blamed = place_of(
            shared.order_by.iter().map(|it| &it.expr).chain(&shared.partition_by).chain(&shared.args),
        );
        let (input, key) = self.with_fields(input, &shared.partition_by)?;
        let unordered = || {
            let fix = "ORDER BY one event time or PROCTIME(), ascending; for a top-N, keep the rows with ROW_NUMBER() <= N";
            refuse(
                blamed,
                format!(
                    "uses {name} OVER rows that are not in the order of time, so it could never be final"
                ),
                fix,
            )
        };
        let ([order], true) = (&shared.order_by[..], shared.order_by.iter().all(|it| it.asc)) else {
            return unordered();
        };
        let time = match (input.column(&order.expr), input.inputs.shape.window) {
            (Column { is_processing_time: true, .. }, _) => None,
            (Column { value, .. }, window) => match (input.field_of(&value), window) {
                (Some(field), Some([start, end])) if field == start && input.window_size.is_some() => {
                    Some(end)
                }
                (Some(field), _) => Some(field),
                (None, _) => return unordered(),
            },
        };
        let Some(frame) = frame(&shared.window_frame) else {
            let fix = "write ROWS or RANGE BETWEEN … PRECEDING AND CURRENT ROW, with a count, a fixed INTERVAL or UNBOUNDED";
            return refuse(
                blamed,
                format!("uses {name} OVER a frame that is not a key's preceding rows"),
                fix,
            );
        };

        let mut names = Names::of(&input.inputs.shape);
        let shown =
            |it: &Function| format!("{}({})", it.call.fun.name(), input.show_all(&it.call.params.args));
        let calls = functions.iter().map(|it| Ok((names.fresh(&shown(it)), call(&input, &it.call)?)));
        let over = Over { key, time, frame, calls: calls.collect::<Planned<_>>()? };
        // The id comes from `does`, and must outlive a reordering of the results.
        let mut listed: Vec<String> = functions.iter().map(shown).collect();
        listed.sort();
        let does = format!(
            "{} OVER (PARTITION BY ({}) ORDER BY {} {})",
            listed.join(", "),
            input.show_all(&shared.partition_by),
            input.show(&order.expr),
            shared.window_frame,
        );
        let may_be_top_n = functions.iter().any(|it| it.call.fun.name() == "row_number")
            && time.is_some_and(|time| !input.inputs.shape.follows_watermark(time));
        let explained = |error| {
            let mut refusal = unbuildable(blamed)(error);
            if may_be_top_n {
                refusal.fix += "; for a top-N, bound the rank with `<= N`";
            }
            refusal
        };
        let mut extended =
            self.operator("over", does, &[&input], |site| over.add(site, &input.inputs).map_err(explained))?;
        extended.columns.splice(..input.inputs.shape.columns().len(), input.columns);
        Ok(extended)
    }
}

fn frame(frame: &WindowFrame) -> Option<Frame> {
    let (WindowFrameBound::Preceding(reach), WindowFrameBound::CurrentRow) =
        (&frame.start_bound, &frame.end_bound)
    else {
        return None;
    };
    match (frame.units, reach) {
        (WindowFrameUnits::Rows, ScalarValue::UInt64(rows)) => Some(Frame::Rows(*rows)),
        (WindowFrameUnits::Range, _) if reach.is_null() => Some(Frame::Range(None)),
        // An interval is still text here. A bare number would be read as months, which have no length.
        (WindowFrameUnits::Range, _) => {
            let span =
                micros_of_value(&reach.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)).ok()?)?;
            (0..LONGEST_SPAN).contains(&span).then_some(Frame::Range(Some(span)))
        }
        _ => None,
    }
}

fn call(input: &Relation, WindowFunction { fun, params }: &WindowFunction) -> Planned<Call> {
    let arguments: Vec<Expr> = params.args.iter().map(|argument| input.value(argument)).collect();
    let filter = params.filter.as_ref().map(|condition| Box::new(input.value(condition)));
    if params.null_treatment == Some(NullTreatment::IgnoreNulls) {
        return refuse(
            place_of(&arguments),
            "uses IGNORE NULLS, which is not supported",
            "filter the nulls out first",
        );
    }
    match (fun, &arguments[..]) {
        (WindowFunctionDefinition::AggregateUDF(function), _) => {
            let call = AggregateFunction::new_udf(
                function.clone(),
                arguments,
                params.distinct,
                filter,
                Vec::new(),
                None,
            );
            Ok(Call::Aggregate(Expr::AggregateFunction(call)))
        }
        (_, []) => Ok(Call::RowNumber),
        (_, [value]) => Ok(Call::Lag { value: value.clone(), offset: 1, default: None }),
        (_, [value, Expr::Literal(ScalarValue::Int64(Some(offset @ 0..)), _), default @ ..]) => {
            Ok(Call::Lag {
                value: value.clone(),
                offset: *offset as usize,
                default: default.first().cloned(),
            })
        }
        _ => refuse(
            place_of(&arguments),
            "gives LAG an offset that is no constant count of rows",
            "write, say, LAG(price, 2)",
        ),
    }
}
