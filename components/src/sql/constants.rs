//! A constant that cannot be computed is the manifest's fault, and must not become every record's.

use std::sync::Arc;

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::{BinaryExpr, CaseExpr, Literal};
use datafusion_physical_expr::utils::collect_columns;

use super::panics::contained;
use crate::shape::block_of;

/// Evaluates each part of `expression` that reads no column, and each constant pattern.
pub fn check_constants(expression: &Arc<dyn PhysicalExpr>) -> Result<()> {
    let one_row = block_of(Vec::new(), 1);
    let visit = expression.apply(|node| {
        if collect_columns(node).is_empty() {
            contained(|| node.evaluate(&one_row))?;
            return Ok(TreeNodeRecursion::Jump);
        }
        if let Some(binary) = node.downcast_ref::<BinaryExpr>()
            && matches!(binary.op(), RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch)
            && let Some(pattern) = binary.right().downcast_ref::<Literal>()
        {
            let text = Arc::new(Literal::new(ScalarValue::from("").cast_to(&pattern.value().data_type())?));
            contained(|| BinaryExpr::new(text, *binary.op(), binary.right().clone()).evaluate(&one_row))?;
        }
        // A branch that fails on purpose is a way to make dead letters of some records.
        Ok(if node.downcast_ref::<CaseExpr>().is_some() {
            TreeNodeRecursion::Jump
        } else {
            TreeNodeRecursion::Continue
        })
    });
    visit.map(drop)
}
