//! What a join's conditions say about how long it must keep a row.

use std::time::Duration;

use datafusion_expr::{Between, BinaryExpr, Expr, Operator};

use super::positions::position;
use super::relation::Relation;
use crate::joins::Within;
use crate::sql::interval::micros;
use crate::time::LONGEST_SPAN;

/// `lower <= right time - left time <= upper`.
#[derive(Clone, Copy)]
struct Bounds {
    times: [usize; 2],
    lower: Option<i64>,
    upper: Option<i64>,
}

/// The bound and its description. The conditions that it makes true are taken out of `conditions`.
/// `equations` are those that `on` was made from.
pub fn within(
    left: &Relation,
    right: &Relation,
    on: &[(Expr, Expr)],
    equations: &[Expr],
    conditions: &mut Vec<Expr>,
    ttl: Option<Duration>,
) -> (Within, String) {
    if same_windows(left, right, on) {
        return (Within::Window, "within each window".to_owned());
    }
    let bounds_of = |condition: &Expr| Sides([left, right]).bounds(condition);
    // Equal times are an interval of no width, unless a table may take back a row of any age.
    let can_forget = |it: &Bounds| {
        let mut sides = [&left.inputs.shape, &right.inputs.shape].into_iter().zip(it.times);
        sides.all(|(shape, time)| shape.key.is_none() && shape.follows_watermark(time))
    };
    let equal_times = equations.iter().filter_map(bounds_of).filter(can_forget);
    let all: Vec<Bounds> = conditions.iter().filter_map(bounds_of).chain(equal_times).collect();
    for &Bounds { times, .. } in &all {
        let alike = || all.iter().filter(|other| other.times == times);
        let (lower, upper) =
            (alike().filter_map(|it| it.lower).max(), alike().filter_map(|it| it.upper).min());
        if let Some((lower, upper)) = lower.zip(upper) {
            conditions.retain(|condition| bounds_of(condition).is_none_or(|it| it.times != times));
            let [one, other] = [left.inputs.shape.name(times[0]), right.inputs.shape.name(times[1])];
            let [from, to] = [lower, upper].map(|micros| micros as f64 / 1e6);
            return (
                Within::Interval { times, lower, upper },
                format!("with {other} {from}s to {to}s after {one}"),
            );
        }
    }
    // The operator's id comes from this, and must outlive a change to the time to live.
    (
        Within::History { ttl },
        if ttl.is_some() { "within its ttl" } else { "over the whole history" }.to_owned(),
    )
}

fn same_windows(left: &Relation, right: &Relation, on: &[(Expr, Expr)]) -> bool {
    let Some((one, other)) = left.inputs.shape.window.zip(right.inputs.shape.window) else { return false };
    let equated = |bound: &usize| {
        on.iter()
            .any(|(a, b)| left.field_of(a) == Some(one[*bound]) && right.field_of(b) == Some(other[*bound]))
    };
    let same_size = left.window_size.is_some() && left.window_size == right.window_size;
    [0, 1].into_iter().filter(equated).count() >= if same_size { 1 } else { 2 }
}

struct Sides<'a>([&'a Relation; 2]);

impl Sides<'_> {
    fn bounds(&self, condition: &Expr) -> Option<Bounds> {
        match condition {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => self.compare(left, *op, right),
            Expr::Between(Between { expr, negated: false, low, high }) => {
                let one = self.compare(expr, Operator::GtEq, low)?;
                let other = self.compare(expr, Operator::LtEq, high).filter(|it| it.times == one.times)?;
                Some(Bounds { lower: one.lower.or(other.lower), upper: one.upper.or(other.upper), ..one })
            }
            _ => None,
        }
    }

    fn compare(&self, one: &Expr, operator: Operator, other: &Expr) -> Option<Bounds> {
        let ((left, left_shift), operator, (right, right_shift)) =
            match (self.instant(one, 1), self.instant(other, 0)) {
                (Some(right), Some(left)) => (left, operator, right),
                _ => (self.instant(one, 0)?, operator.swap()?, self.instant(other, 1)?),
            };
        // Now it reads `right time - left time  operator  gap`.
        let gap = left_shift - right_shift;
        let (lower, upper) = match operator {
            Operator::Eq => (Some(gap), Some(gap)),
            Operator::Gt => (Some(gap + 1), None),
            Operator::GtEq => (Some(gap), None),
            Operator::Lt => (None, Some(gap - 1)),
            Operator::LtEq => (None, Some(gap)),
            _ => return None,
        };
        Some(Bounds { times: [left, right], lower, upper })
    }

    /// `expression` as a field of `side` that watermarks speak for, plus a constant.
    fn instant(&self, expression: &Expr, side: usize) -> Option<(usize, i64)> {
        if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expression {
            let (time, shift) = match op {
                Operator::Plus if micros(left).is_some() => (right, micros(left)?),
                Operator::Plus => (left, micros(right)?),
                Operator::Minus => (left, micros(right)?.checked_neg()?),
                _ => return None,
            };
            let (field, earlier) = self.instant(time, side)?;
            return Some((
                field,
                earlier.checked_add(shift).filter(|it| it.unsigned_abs() < LONGEST_SPAN as u64)?,
            ));
        }
        let (table, first) = (self.0[side], side * self.0[0].columns.len());
        let value = &table.columns.get(position(expression)?.checked_sub(first)?)?.value;
        match (table.field_of(value)?, table.inputs.shape.window) {
            (field, Some([_, end])) if field == end => Some((end, 0)),
            (field, Some([start, end])) if field == start => Some((end, -table.window_size?)),
            _ => Some((table.event_time(value)?, 0)),
        }
    }
}
