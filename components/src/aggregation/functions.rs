//! Each SQL aggregate as an expression over folds.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Float64Type};
use datafusion_common::{Result, plan_err};
use datafusion_expr::expr::{AggregateFunction, AggregateFunctionParams};
use datafusion_expr::{Expr, cast, lit, when};
use datafusion_functions::math::expr_fn::sqrt;

use super::Aggregation;
use super::fold::Fold;
use crate::shape::block_of_fields;
use crate::sql::{Compiled, type_of};
use crate::types::show_type;

const SUPPORTED: [&str; 14] = [
    "count",
    "sum",
    "min",
    "max",
    "avg",
    "bool_and",
    "bool_or",
    "stddev",
    "stddev_pop",
    "var",
    "var_pop",
    "approx_distinct",
    "approx_median",
    "approx_percentile_cont",
];

fn float(number: Expr) -> Expr {
    cast(number, DataType::Float64)
}

impl Aggregation {
    /// `result` names the field that it is for, in messages.
    pub(super) fn lower(&mut self, result: &str, call: AggregateFunction) -> Result<Expr> {
        let (name, params) = (call.func.name(), call.params);
        let mut argument = match &params.args[..] {
            _ if !SUPPORTED.contains(&name) => {
                return plan_err!("`{name}` is not among the aggregates {}", SUPPORTED.join(", "));
            }
            [Expr::Literal(value, _)] if name == "count" && !value.is_null() && !params.distinct => None,
            [argument, _] if name == "approx_percentile_cont" => Some(argument.clone()),
            _ if name == "approx_percentile_cont" => {
                return plan_err!("`{name}` takes a value and a fraction");
            }
            [argument] => Some(argument.clone()),
            _ => return plan_err!("`{name}` takes one argument"),
        };
        if let Some(condition) = params.filter.clone() {
            argument = Some(when(*condition, argument.unwrap_or(lit(1))).end()?);
        }
        let Some(mut argument) = argument else { return self.fold(result, Fold::Count, None) };
        let (kind, retracts) = (type_of(&argument, &self.input)?, self.layout.retracts);
        if params.distinct && kind == DataType::Float64 {
            // This makes one value of the two zeros.
            argument = argument + lit(0.0);
        }
        let fraction = if name == "approx_percentile_cont" { self.fraction(&params)? } else { 0.5 };
        let mut fold = |fold, argument: &Expr| self.fold(result, fold, Some(argument.clone()));
        let (sum, count) =
            if params.distinct { (Fold::SumDistinct, Fold::CountDistinct) } else { (Fold::Sum, Fold::Count) };
        match (name, &kind) {
            ("count", _) if !params.distinct => fold(count, &argument),
            _ if kind.is_nested() => plan_err!("`{name}` cannot take a value of type {}", show_type(&kind)),
            ("count", _) => fold(count, &argument),
            // A sketch cannot forget a value.
            ("approx_distinct", _) if retracts => fold(Fold::CountDistinct, &argument),
            ("approx_distinct", _) => fold(Fold::ApproxDistinct, &argument),
            ("min", _) => fold(Fold::Min, &argument),
            ("max", _) => fold(Fold::Max, &argument),
            ("bool_and" | "bool_or", DataType::Boolean) => {
                let extreme = if name == "bool_and" { Fold::Min } else { Fold::Max };
                Ok(fold(extreme, &cast(argument, DataType::Int32))?.eq(lit(1)))
            }
            ("bool_and" | "bool_or", _) => {
                plan_err!("`{name}` needs a condition, and its argument is of type {}", show_type(&kind))
            }
            _ if !kind.is_numeric() => {
                plan_err!("`{name}` needs a number, and its argument is of type {}", show_type(&kind))
            }
            ("avg", _) => Ok(float(fold(sum, &argument)?) / float(fold(count, &argument)?)),
            ("sum", DataType::Float64) => fold(sum, &argument),
            // A sum that does not fit fails this cast, and so never wraps.
            ("sum", DataType::Decimal128(_, scale)) => {
                Ok(cast(fold(sum, &argument)?, DataType::Decimal128(38, *scale)))
            }
            ("sum", _) => Ok(cast(fold(sum, &argument)?, DataType::Int64)),
            _ if params.distinct => plan_err!("`{name}` cannot take DISTINCT"),
            ("approx_median" | "approx_percentile_cont", _) if retracts => {
                plan_err!("`{name}` cannot read an updating stream, because its sketch cannot forget a value")
            }
            ("approx_median" | "approx_percentile_cont", _) => {
                fold(Fold::Percentile(fraction), &float(argument))
            }
            _ => {
                let freedom = fold(count, &argument)? - lit(i64::from(!name.ends_with("_pop")));
                let variance = fold(Fold::Spread, &float(argument))? / float(freedom.clone());
                let value = if name.starts_with("stddev") { sqrt(variance) } else { variance };
                when(freedom.gt(lit(0i64)), value).end()
            }
        }
    }

    /// The second argument of a percentile, counted from the smallest value.
    fn fraction(&self, params: &AggregateFunctionParams) -> Result<f64> {
        let compiled = Compiled::with_type(params.args[1].clone(), &self.input, DataType::Float64)?;
        let constant =
            compiled.reads.is_empty().then(|| compiled.evaluate(&block_of_fields([], 1))).transpose()?;
        let value = constant.and_then(|values| values.as_primitive::<Float64Type>().iter().next()?);
        match value.filter(|value| (0.0..=1.0).contains(value)) {
            Some(value) if params.order_by.first().is_some_and(|order| !order.asc) => Ok(1.0 - value),
            Some(value) => Ok(value),
            None => plan_err!("the fraction of `approx_percentile_cont` must be a constant from 0 to 1"),
        }
    }
}
