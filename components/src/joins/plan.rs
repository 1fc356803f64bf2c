//! A join of two streams: its stages, and the shape and key of what it emits.

use std::time::Duration;

use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use orientstream_runtime::{Route, Traits};

use super::condition::{Condition, compile_condition};
use super::facets::stored_fields;
use super::keys::{compile_keys, unused_name, with_key_columns};
use super::layout::{Kept, Layout, Side, pruned};
use super::stream::StreamJoin;
use super::{LEFT, RIGHT};
use crate::expiry::sweep_interval;
use crate::lateness::{Due, Lateness};
use crate::plan::{Inputs, Site, Stage, Stream, passing_origin};
use crate::shape::{FIRST_FIELD, RETRACT, Shape, WATERMARK};
use crate::sql::{Compiled, column};
use crate::time::LATE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
}

/// Which rows of the other side a row can meet.
#[derive(Clone, Copy, Debug)]
pub enum Within {
    /// All, or those that arrived within `ttl` by the clock.
    History { ttl: Option<Duration> },
    /// Those for which `lower <= right time - left time <= upper`, in microseconds.
    Interval { times: [usize; 2], lower: i64, upper: i64 },
    /// Those of the same window. Both sides have a [`Shape::window`].
    Window,
}

/// It emits the fields of [`joined_shape`]. If the result is updating, each append-only side then adds a
/// field that numbers its rows, `_left_row` or `_right_row`, and the key tells every pair from every other.
pub struct Join {
    pub kind: JoinKind,
    /// Expressions over the left and over the right that must be equal. With none, there is one executor.
    pub on: Vec<(Expr, Expr)>,
    /// The right columns to emit, under names that the left does not have.
    pub right_fields: Vec<(String, usize)>,
    /// Over [`joined_shape`]. A pair for which it is not true is no match.
    pub condition: Option<Expr>,
    pub within: Within,
}

/// Every left field where it stood, and then `right_fields`.
pub fn joined_shape(left: &Shape, right: &Shape, right_fields: &[(String, usize)]) -> Shape {
    let right = right_fields.iter().map(|(name, column)| (name.clone(), right.data_type(*column).clone()));
    Shape::new(left.fields().chain(right))
}

impl Join {
    /// Returns the main stream. A join within an interval or a window also publishes `late`.
    pub fn add(mut self, site: &mut Site, left: &Inputs, right: &Inputs) -> Result<Stream> {
        let shapes = [&left.shape, &right.shape];
        let times = self.times(shapes)?;
        if let (Within::Window, Some(one), Some(other)) = (self.within, left.shape.window, right.shape.window)
        {
            let bounds =
                one.into_iter().zip(other).map(|(a, b)| (column(&left.shape, a), column(&right.shape, b)));
            let missing: Vec<_> = bounds.filter(|pair| !self.on.contains(pair)).collect();
            self.on.extend(missing);
        }
        let keys = compile_keys(&self.on, &left.shape, &right.shape)?;
        let joined = joined_shape(&left.shape, &right.shape, &self.right_fields);
        let mut facets = self.facets(shapes, &keys[LEFT]);
        let condition = compile_condition(self.condition.take(), &joined)?;
        let (shape, kept) = self.output(shapes, &keys, &joined)?;

        let [left_keys, right_keys] = keys;
        let keyed = [with_key_columns(site, left, left_keys)?, with_key_columns(site, right, right_keys)?];
        let side = |side: usize| Side {
            keys: keyed[side].1.clone(),
            time: times.map(|times| times[side]),
            updating: shapes[side].key.is_some(),
            kept: kept[side].clone(),
        };
        let mut layout = Layout {
            sides: [side(LEFT), side(RIGHT)],
            first_right_input: keyed[LEFT].0.streams.len(),
            within: self.within,
            pads: self.kind == JoinKind::Left,
            updating: shape.key.is_some(),
            width: shape.width(),
        };
        let judged = condition.iter().flat_map(|it| it.reads.clone()).collect::<Vec<_>>();
        // An updating side's key is kept even if nothing reads it, so that a retraction finds its one row.
        let always = [LEFT, RIGHT].map(|side| {
            let judged = kept[side].iter().filter(|it| it.output.is_some_and(|at| judged.contains(&at)));
            judged
                .filter_map(|it| it.input)
                .chain(shapes[side].key.clone().unwrap_or_default())
                .collect::<Vec<_>>()
        });
        let needs = [LEFT, RIGHT]
            .map(|side| kept[side].iter().filter_map(|it| it.output.zip(it.input)).collect::<Vec<_>>());
        let late_needs = [needs[LEFT].clone(), self.late_needs(&needs[RIGHT], &keyed, shapes)];

        let (stays, late_columns, late_shape) = (always.clone(), late_needs.clone(), joined.clone());
        let input_shapes = shapes.map(Shape::clone);
        let mut stage = Stage::new("join", move |opening| {
            for (side, stays) in layout.sides.iter_mut().zip(stays) {
                side.kept = pruned(&side.kept, &stays, &opening.wanted);
            }
            let condition = condition.map(|it| Condition::new(&late_shape, it, &opening.dead_letters));
            let lateness = times.map(|times| {
                [LEFT, RIGHT].map(|side| {
                    let due =
                        if matches!(layout.within, Within::Window) { Due::WindowEnd } else { Due::Time };
                    Lateness::new(opening, &input_shapes[side], due(times[side])).reshaped(
                        opening,
                        &late_shape,
                        &late_columns[side],
                    )
                })
            });
            let context = opening.context.clone();
            Ok(move || StreamJoin::new(layout.clone(), condition.clone(), lateness.clone(), context.clone()))
        });
        for (side, (inputs, keys)) in keyed.iter().enumerate() {
            let route = if keys.is_empty() { Route::Global } else { Route::Fields(keys.clone()) };
            let reads = always[side].iter().copied().chain(shapes[side].key.as_ref().map(|_| RETRACT));
            let timing = times.into_iter().flat_map(|times| [times[side], WATERMARK]);
            stage = stage.fed(&inputs.streams, route, reads.chain(timing));
        }
        stage =
            stage.emits(shape, []).needing(LEFT, needs[LEFT].clone()).needing(RIGHT, needs[RIGHT].clone());
        if times.is_some() {
            stage = stage.also_emits("late", joined, passing_origin()).can_fail(true);
            for (side, needs) in late_needs.into_iter().enumerate() {
                stage = stage.needing_on(LATE, side, needs);
            }
        }
        let shapes = shapes.map(Shape::clone);
        stage = stage.keeps(move |wanted| {
            let stored =
                |side: usize| stored_fields(&shapes[side], &pruned(&kept[side], &always[side], wanted));
            facets.extend([("stored left fields", stored(LEFT)), ("stored right fields", stored(RIGHT))]);
            facets
        });
        let main = site.add(stage.stateful().with_traits(self.traits()));
        if times.is_some() {
            site.publish("late", site.sibling(&main, LATE));
        }
        Ok(main)
    }

    /// The columns by which rows expire, if they do so by event time.
    fn times(&self, shapes: [&Shape; 2]) -> Result<Option<[usize; 2]>> {
        match (self.within, shapes.map(|shape| shape.window)) {
            (Within::History { ttl: None }, _) => Ok(None),
            _ if shapes.iter().any(|shape| shape.key.is_some()) => plan_err!(
                "a join that forgets rows cannot read an updating stream, which may take any row back; \
                 join over the whole history, or aggregate in windows"
            ),
            (Within::History { .. }, _) => Ok(None),
            (Within::Window, [Some([_, one]), Some([_, other])]) => Ok(Some([one, other])),
            (Within::Window, _) => plan_err!(
                "a join within windows needs rows of closed event-time windows on both sides; \
                 read two windowed aggregates, with their window_start and window_end"
            ),
            (Within::Interval { lower, upper, .. }, _) if lower > upper => {
                plan_err!("the join's interval ends before it starts; swap its bounds")
            }
            (Within::Interval { times, .. }, _) => {
                for (shape, time) in shapes.into_iter().zip(times) {
                    if !shape.follows_watermark(time) {
                        return plan_err!(
                            "`{}` is not an event time, so nothing says when its interval closes; \
                             name it in the spout's `event_time`",
                            shape.name(time)
                        );
                    }
                }
                Ok(Some(times))
            }
        }
    }

    /// The shape of the result, and each side's columns that may have to be kept.
    fn output(
        &self,
        [left, right]: [&Shape; 2],
        keys: &[Vec<Compiled>; 2],
        joined: &Shape,
    ) -> Result<(Shape, [Vec<Kept>; 2])> {
        let moved = |column| Some(left.width() + self.right_fields.iter().position(|(_, it)| *it == column)?);
        let keep = |shape: &Shape, input, output| Kept {
            input: Some(input),
            output,
            kind: shape.data_type(input).clone(),
        };
        let mut kept: [Vec<Kept>; 2] = [
            left.columns().map(|column| keep(left, column, Some(column))).collect(),
            right.columns().map(|column| keep(right, column, moved(column))).collect(),
        ];
        let takes_back = self.kind == JoinKind::Left && matches!(self.within, Within::History { .. });
        if !takes_back && left.key.is_none() && right.key.is_none() {
            let mut shape = joined.clone();
            match self.within {
                Within::History { .. } => {}
                Within::Interval { times, .. } => {
                    let right_time = moved(times[RIGHT]).filter(|_| self.kind == JoinKind::Inner);
                    shape.times = [times[LEFT]].into_iter().chain(right_time).collect();
                }
                Within::Window => shape = shape.with_windows_of(left),
            }
            return Ok((shape, kept));
        }

        // The key settles the join key, and so all the updates to one row come from one executor, in order.
        let (mut fields, mut key): (Vec<_>, Vec<usize>) = (joined.fields().collect(), Vec::new());
        if let Some(own) = &left.key {
            key.extend(own.iter().chain(keys[LEFT].iter().flat_map(|it| &it.reads)));
        }
        let is_joined = |column: &usize| keys[RIGHT].iter().any(|it| it.passed_column() == Some(*column));
        for column in right.key.iter().flatten().filter(|column| !is_joined(column)) {
            match moved(*column) {
                Some(output) => key.push(output),
                None => {
                    return plan_err!(
                        "the join drops `{}`, which is in its input's key; keep it",
                        right.name(*column)
                    );
                }
            }
        }
        for (side, name) in [(LEFT, "_left_row"), (RIGHT, "_right_row")] {
            if [left, right][side].key.is_none() {
                let output = FIRST_FIELD + fields.len();
                kept[side].push(Kept { input: None, output: Some(output), kind: DataType::Int64 });
                key.push(output);
                fields.push((unused_name(name, &fields), DataType::Int64));
            }
        }
        key.sort();
        key.dedup();
        let mut shape = Shape::new(fields);
        if let Some(nested) = key.iter().find(|column| shape.data_type(**column).is_nested()) {
            return plan_err!(
                "an updating stream is joined on a part of `{}`; select that part as a field first",
                shape.name(*nested)
            );
        }
        shape.key = Some(key);
        Ok((shape, kept))
    }

    /// A late right row shows a key that is not emitted in the left's field for it.
    fn late_needs(
        &self,
        emitted: &[(usize, usize)],
        keyed: &[(Inputs, Vec<usize>); 2],
        [left, right]: [&Shape; 2],
    ) -> Vec<(usize, usize)> {
        let keys = keyed[LEFT].1.iter().copied().zip(keyed[RIGHT].1.iter().copied());
        let shared = keys.filter(|(one, other)| {
            *one < left.width()
                && *other < right.width()
                && left.data_type(*one) == right.data_type(*other)
                && self.right_fields.iter().all(|(_, column)| column != other)
        });
        emitted.iter().copied().chain(shared).collect()
    }

    fn traits(&self) -> Traits {
        match self.within {
            Within::History { ttl } => Traits { tick: ttl.map(sweep_interval), ..Traits::default() },
            Within::Window => Traits { event_time: true, ..Traits::default() },
            Within::Interval { lower, upper, .. } => Traits {
                event_time: true,
                time_lag: upper.max(lower.saturating_neg()).max(0),
                ..Traits::default()
            },
        }
    }
}
