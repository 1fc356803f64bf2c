//! What the state of a join depends on.

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Expr, ident};

use super::layout::Kept;
use super::{Join, JoinKind, Within};
use crate::facets::{list, updates};
use crate::shape::Shape;
use crate::sql::{Compiled, spelled};
use crate::time::show_span;
use crate::types::show_type;

pub type Facets = Vec<(&'static str, String)>;

/// The kind and the key, whose type is that of the left side's `keys`.
pub fn matching(kind: JoinKind, on: &[(Expr, Expr)], keys: &[Compiled]) -> Facets {
    let equation = |((one, other), key): (&(Expr, Expr), &Compiled)| {
        format!("{} = {} ({})", spelled(one), spelled(other), show_type(&key.data_type))
    };
    let kind = if kind == JoinKind::Left { "left" } else { "inner" };
    vec![("kind", kind.to_owned()), ("key", list(on.iter().zip(keys).map(equation)))]
}

/// The right's fields go by their own names, since those under which they are emitted do not matter.
pub fn condition(condition: Option<&Expr>, right: &Shape, right_fields: &[(String, usize)]) -> String {
    let name = |field: &str| match right_fields.iter().find(|(name, _)| name == field) {
        Some((_, column)) => format!("right_{}", right.name(*column)),
        None => format!("left_{field}"),
    };
    let rename = |node: Expr| match node {
        Expr::Column(column) => Ok(Transformed::yes(ident(name(&column.name)))),
        other => Ok(Transformed::no(other)),
    };
    list(condition.map(|it| spelled(&it.clone().transform_up(rename).expect("no step fails").data)))
}

pub fn stored_fields(shape: &Shape, kept: &[Kept]) -> String {
    list(kept.iter().map(|it| match it.input {
        Some(column) => format!("{} ({})", shape.name(column), show_type(&it.kind)),
        None => "the row's number".to_owned(),
    }))
}

impl Join {
    /// All but the stored fields. A time to live is none of them, since rows are stored with their arrival.
    pub(super) fn facets(&self, [left, right]: [&Shape; 2], keys: &[Compiled]) -> Facets {
        let bounds = match self.within {
            Within::History { .. } => "none".to_owned(),
            Within::Window => "the same window".to_owned(),
            Within::Interval { times: [one, other], lower, upper } => {
                format!(
                    "{} from {} to {} after {}",
                    right.name(other),
                    show_span(lower),
                    show_span(upper),
                    left.name(one)
                )
            }
        };
        let mut facets = matching(self.kind, &self.on, keys);
        facets.extend([("bounds", bounds), ("left input", updates(left)), ("right input", updates(right))]);
        // Otherwise nothing remembers which pairs have matched, and a new condition holds for new pairs.
        if self.kind == JoinKind::Left || left.key.is_some() || right.key.is_some() {
            facets.push(("condition", condition(self.condition.as_ref(), right, &self.right_fields)));
        }
        facets
    }
}
