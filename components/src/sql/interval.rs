//! Constant lengths of time.

use datafusion_common::ScalarValue;
use datafusion_expr::Expr;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The length of an INTERVAL literal. One of months has none.
pub fn micros(expression: &Expr) -> Option<i64> {
    match expression {
        Expr::Literal(value, _) => micros_of_value(value),
        Expr::Negative(operand) => micros(operand)?.checked_neg(),
        _ => None,
    }
}

pub fn micros_of_value(value: &ScalarValue) -> Option<i64> {
    match value {
        ScalarValue::IntervalMonthDayNano(Some(it)) if it.months == 0 && it.nanoseconds % 1000 == 0 => {
            i64::from(it.days).checked_mul(MICROS_PER_DAY)?.checked_add(it.nanoseconds / 1000)
        }
        _ => None,
    }
}
