//! Top-N: its stage, and the shape and key of what it emits.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use orientstream_runtime::Traits;

use super::by_key;
use super::top_n::{Layout, TopRows};
use crate::facets::{fields, updates, wanted_fields};
use crate::lateness::{Due, Lateness};
use crate::plan::{Inputs, Site, Stage, Stream, passing_all};
use crate::shape::{FIRST_FIELD, RETRACT, Shape};
use crate::sql::{Compiled, Projection, spelled};
use crate::time::LATE;
use crate::types::show_type;

pub struct SortKey {
    pub expression: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// It emits every input field where it stood, and then the rank if there is one. The result is
///
/// - append-only, if `key` has the end of the input's closed windows;
/// - otherwise keyed by `key` and the rank, if there is one;
/// - otherwise keyed by `key` and the key of the input. An append-only input has none, so there the rank is
///   added as `_rank`.
pub struct TopN {
    /// The columns within whose values rows are ranked. With none, there is one executor.
    pub key: Vec<usize>,
    pub order: Vec<SortKey>,
    pub limit: usize,
    /// The name of an int64 field that counts from 1.
    pub rank: Option<String>,
}

impl TopN {
    pub fn add(self, site: &mut Site, inputs: &Inputs) -> Result<Stream> {
        let Self { key, order, limit, rank } = self;
        let input = inputs.shape.clone();
        if order.is_empty() {
            return plan_err!("nothing says which rows come first; give an order");
        }
        if let Some(nested) = key.iter().find(|column| input.data_type(**column).is_nested()) {
            return plan_err!(
                "`{}` is a list or has fields, so it cannot be a key; select its parts",
                input.name(*nested)
            );
        }
        let end = input.window.map(|[_, end]| end).filter(|end| input.key.is_none() && key.contains(end));
        let rank = rank.or_else(|| (end.is_none() && input.key.is_none()).then(|| "_rank".to_owned()));
        if let Some(name) = rank.as_ref().filter(|name| input.names().any(|other| other == *name)) {
            return plan_err!("there would be two fields named `{name}`; give the rank another name");
        }
        let ranks = rank.is_some();
        let mut shape = Shape::new(input.fields().chain(rank.map(|name| (name, DataType::Int64))));
        match (end, &input.key) {
            (Some(_), _) => shape = shape.with_windows_of(&input),
            (None, Some(own)) if !ranks => {
                shape.key =
                    Some(key.iter().chain(own.iter().filter(|it| !key.contains(it))).copied().collect())
            }
            (None, _) => shape.key = Some(key.iter().copied().chain([input.width()]).collect()),
        }

        let (mut sort_fields, mut expressions, mut sorted_by) = (Vec::new(), Vec::new(), Vec::new());
        for SortKey { expression, descending, nulls_first } in order {
            let (text, compiled) = (spelled(&expression), Compiled::new(expression, &input)?);
            let direction = if descending { " DESC" } else { "" };
            let nulls = if nulls_first { " NULLS FIRST" } else { "" };
            sorted_by.push(format!("{text} ({}){direction}{nulls}", show_type(&compiled.data_type)));
            sort_fields.push(SortField::new_with_options(
                compiled.data_type.clone(),
                SortOptions { descending, nulls_first },
            ));
            expressions.push(("order_by".to_owned(), compiled));
        }
        // Without its key, two rows of an updating stream could look alike. A row needs some column, too.
        let mut always = input.key.clone().unwrap_or_default();
        if always.is_empty() {
            always.push(
                expressions.iter().find_map(|(_, it)| it.reads.first().copied()).unwrap_or(FIRST_FIELD),
            );
        }
        let reads = expressions.iter().flat_map(|(_, it)| &it.reads).chain(&always).copied();
        let reads: Vec<usize> = reads.chain(input.key.as_ref().map(|_| RETRACT)).collect();
        let can_fail = end.is_some() || expressions.iter().any(|(_, it)| it.can_fail);
        let (route, width) = (by_key(&key), shape.width());
        let result = match (end, ranks) {
            (Some(_), _) => "each window's rows, once",
            (None, true) => "updates by rank",
            (None, false) => "updates by the input's key",
        };
        let mut facets = vec![
            ("key", fields(&input, key.iter().copied())),
            ("order", sorted_by.join(", ")),
            ("limit", limit.to_string()),
            ("input", updates(&input)),
            ("result", result.to_owned()),
        ];
        let (stored, always_stored) = (input.clone(), always.clone());
        let stage = Stage::new("top_n", move |opening| {
            let kept = kept_columns(&input, &opening.wanted, &always);
            let types = [
                expressions.iter().map(|(_, it)| it.data_type.clone()).collect(),
                kept.iter().map(|column| input.data_type(*column).clone()).collect(),
            ];
            let ascending = SortOptions { descending: false, nulls_first: false };
            let fields =
                kept.iter().map(|it| SortField::new_with_options(input.data_type(*it).clone(), ascending));
            let layout = Arc::new(Layout {
                key,
                order_bytes: RowConverter::new(sort_fields)?,
                kept_bytes: RowConverter::new(fields.collect())?,
                kept,
                types,
                limit,
                ranks,
                width,
                retracts: input.key.is_some(),
                window: end.map(|end| (end, Lateness::new(opening, &input, Due::WindowEnd(end)))),
                order: Projection::new(input, expressions, &opening.dead_letters),
                context: opening.context.clone(),
            });
            Ok(move || TopRows::new(layout.clone()))
        });
        let stage = stage.keeps(move |wanted| {
            facets.push(("stored fields", fields(&stored, kept_columns(&stored, wanted, &always_stored))));
            facets
        });
        let needs = inputs.shape.columns().map(|column| (column, column));
        let stage =
            stage.fed(&inputs.streams, route, reads).can_fail(can_fail).emits(shape, needs).stateful();
        let stage = stage.with_traits(Traits {
            holds: end.is_none(),
            event_time: end.is_some(),
            ..Traits::default()
        });
        if end.is_none() {
            return Ok(site.add(stage));
        }
        let main =
            site.add(stage.also_emits("late", Shape::new(inputs.shape.fields()), passing_all(&inputs.shape)));
        site.publish("late", site.sibling(&main, LATE));
        Ok(main)
    }
}

fn kept_columns(input: &Shape, wanted: &[Vec<bool>], always: &[usize]) -> Vec<usize> {
    let wanted = wanted_fields(input, wanted);
    input.columns().filter(|column| wanted.contains(column) || always.contains(column)).collect()
}
