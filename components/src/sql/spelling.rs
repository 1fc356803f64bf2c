//! Expressions as the facets of state show them. Checkpoints store this text, so it is our own and not
//! DataFusion's, which may change with a release.

use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::expr::{AggregateFunction, Between, Case, InList, Like};
use datafusion_expr::{Expr, Operator};

use crate::types::show_type;

/// One text for all ways to write the same expression, whatever their spaces, letter case and brackets.
pub fn spelled(expression: &Expr) -> String {
    let not = |negated: &bool| if *negated { "NOT " } else { "" };
    let test = |value: &Expr, what: &str| format!("{} IS {what}", operand(value));
    match expression {
        Expr::Alias(alias) => spelled(&alias.expr),
        Expr::Column(column) => name(&column.name),
        Expr::Literal(value, _) => literal(value),
        Expr::BinaryExpr(it) => format!("{} {} {}", operand(&it.left), operator(it.op), operand(&it.right)),
        Expr::Like(like) => matching(like, if like.case_insensitive { "ILIKE" } else { "LIKE" }),
        Expr::SimilarTo(like) => matching(like, "SIMILAR TO"),
        Expr::Not(value) => format!("NOT {}", operand(value)),
        Expr::Negative(value) => format!("-{}", operand(value)),
        Expr::IsNull(value) | Expr::IsUnknown(value) => test(value, "NULL"),
        Expr::IsNotNull(value) | Expr::IsNotUnknown(value) => test(value, "NOT NULL"),
        Expr::IsTrue(value) => test(value, "TRUE"),
        Expr::IsNotTrue(value) => test(value, "NOT TRUE"),
        Expr::IsFalse(value) => test(value, "FALSE"),
        Expr::IsNotFalse(value) => test(value, "NOT FALSE"),
        Expr::Between(Between { expr, negated, low, high }) => {
            format!("{} {}BETWEEN {} AND {}", operand(expr), not(negated), operand(low), operand(high))
        }
        Expr::InList(InList { expr, list, negated }) => {
            format!("{} {}IN ({})", operand(expr), not(negated), all(list))
        }
        Expr::Case(case) => cases(case),
        Expr::Cast(it) => format!("CAST({} AS {})", spelled(&it.expr), show_type(it.field.data_type())),
        Expr::TryCast(it) => {
            format!("TRY_CAST({} AS {})", spelled(&it.expr), show_type(it.field.data_type()))
        }
        Expr::ScalarFunction(call) => format!("{}({})", call.name(), all(&call.args)),
        Expr::AggregateFunction(call) => aggregate(call),
        other => {
            let mut parts = Vec::new();
            let visited = other.apply_children(|part| {
                parts.push(spelled(part));
                Ok(TreeNodeRecursion::Continue)
            });
            visited.expect("no step fails");
            format!("{}({})", other.variant_name().to_lowercase(), parts.join(", "))
        }
    }
}

fn all(expressions: &[Expr]) -> String {
    expressions.iter().map(spelled).collect::<Vec<_>>().join(", ")
}

fn operand(expression: &Expr) -> String {
    match expression {
        Expr::Column(_) | Expr::Literal(..) | Expr::ScalarFunction(_) | Expr::Cast(_) | Expr::TryCast(_) => {
            spelled(expression)
        }
        _ => format!("({})", spelled(expression)),
    }
}

fn name(name: &str) -> String {
    let plain =
        name.chars().all(|it| it.is_alphanumeric() || it == '_') && !name.starts_with(char::is_numeric);
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// The others show as their symbols in SQL.
fn operator(operator: Operator) -> String {
    if operator == Operator::NotEq { "<>".to_owned() } else { operator.to_string() }
}

fn literal(value: &ScalarValue) -> String {
    if let Some(Some(text)) = value.try_as_str() {
        return format!("'{}'", text.replace('\'', "''"));
    }
    match value {
        _ if value.is_null() => "NULL".to_owned(),
        ScalarValue::Float64(Some(number)) => format!("{number:?}"),
        ScalarValue::Decimal128(Some(digits), _, scale) => {
            let scale = usize::try_from(*scale).unwrap_or(0);
            let text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
            let (whole, fraction) = text.split_at(text.len() - scale);
            format!("{}{whole}.{fraction}", if *digits < 0 { "-" } else { "" })
        }
        ScalarValue::IntervalMonthDayNano(Some(span)) => {
            let seconds = span.nanoseconds as f64 / 1e9;
            format!("INTERVAL '{} months {} days {seconds} seconds'", span.months, span.days)
        }
        _ => value.to_string(),
    }
}

fn matching(Like { negated, expr, pattern, escape_char, .. }: &Like, word: &str) -> String {
    let escape = escape_char.map(|escape| format!(" ESCAPE '{escape}'")).unwrap_or_default();
    format!("{} {}{word} {}{escape}", operand(expr), if *negated { "NOT " } else { "" }, operand(pattern))
}

fn cases(Case { expr, when_then_expr, else_expr }: &Case) -> String {
    let mut words = vec!["CASE".to_owned()];
    words.extend(expr.iter().map(|value| spelled(value)));
    words.extend(
        when_then_expr.iter().map(|(when, then)| format!("WHEN {} THEN {}", spelled(when), spelled(then))),
    );
    words.extend(else_expr.iter().map(|value| format!("ELSE {}", spelled(value))));
    words.join(" ") + " END"
}

fn aggregate(AggregateFunction { func, params }: &AggregateFunction) -> String {
    let arguments = match &params.args[..] {
        [Expr::Literal(value, _)] if func.name() == "count" && !value.is_null() => "*".to_owned(),
        arguments => all(arguments),
    };
    let distinct = if params.distinct { "DISTINCT " } else { "" };
    let order = if params.order_by.first().is_some_and(|order| !order.asc) { " DESC" } else { "" };
    let filter = params.filter.as_ref().map(|condition| format!(" FILTER (WHERE {})", spelled(condition)));
    format!("{}({distinct}{arguments}{order}){}", func.name(), filter.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;
    use datafusion_expr::{ExprFunctionExt, cast, ident, lit, when};
    use datafusion_functions_aggregate::expr_fn::{count, count_distinct};

    use super::*;

    #[test]
    fn the_stored_text_of_expressions_does_not_change() {
        let (a, b) = (|| ident("a"), || ident("b c"));
        let cents = lit(ScalarValue::Decimal128(Some(-5), 3, 2));
        let expected = [
            ((a() + lit(1)) * b() - lit(2.0), r#"((a + 1) * "b c") - 2.0"#),
            (a().not_eq(cents).or(!a().is_null()), "(a <> -0.05) OR (NOT (a IS NULL))"),
            (a().in_list(vec![lit("it's"), lit(true)], true), "a NOT IN ('it''s', true)"),
            (cast(a(), DataType::Utf8).ilike(lit("x%")), "CAST(a AS string) ILIKE 'x%'"),
            (
                when(a().between(lit(1), lit(2)), a()).otherwise(lit(ScalarValue::Null)).unwrap(),
                "CASE WHEN a BETWEEN 1 AND 2 THEN a ELSE NULL END",
            ),
            (count(lit(1)).filter(a().gt_eq(lit(0))).build().unwrap(), "count(*) FILTER (WHERE a >= 0)"),
            (count_distinct(a() % lit(7)), "count(DISTINCT a % 7)"),
        ];
        expected.into_iter().for_each(|(expression, text)| assert_eq!(spelled(&expression), text));
    }
}
