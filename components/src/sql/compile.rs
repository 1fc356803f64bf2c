//! From a logical expression to one that runs. Unlike DataFusion's, its integer arithmetic never wraps.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, DFSchema, Result, ScalarValue, plan_err};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::expr::ScalarFunction;
use datafusion_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion_expr::{Expr, ExprSchemable, Operator, lit};
use datafusion_optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion_physical_expr::expressions::BinaryExpr;
use datafusion_physical_expr::utils::collect_columns;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};

use super::constants::check_constants;
use super::panics::contained;
use crate::shape::Shape;
use crate::types::carried_as;

const MAX_TERMS: usize = 100_000;

#[derive(Clone)]
pub struct Compiled {
    physical: Arc<dyn PhysicalExpr>,
    /// Always a type that a stream can carry.
    pub data_type: DataType,
    pub reads: Vec<usize>,
    /// Whether some value could make it fail.
    pub can_fail: bool,
}

/// A reference to a column of `shape`, whatever characters its name has.
pub fn column(shape: &Shape, index: usize) -> Expr {
    Expr::Column(Column::new_unqualified(shape.name(index)))
}

fn coerced(expression: Expr, schema: &DFSchema) -> Result<Expr> {
    expression.rewrite(&mut TypeCoercionRewriter::new(schema)).data()
}

/// The type that `expression` gives once compiled.
pub fn type_of(expression: &Expr, shape: &Shape) -> Result<DataType> {
    Ok(Compiled::new(expression.clone(), shape)?.data_type)
}

impl Compiled {
    pub fn new(expression: Expr, shape: &Shape) -> Result<Self> {
        let schema = DFSchema::try_from(shape.schema().clone())?;
        let kind = coerced(expression.clone(), &schema)?.get_type(&schema)?;
        match carried_as(&kind) {
            Some(carried) => Self::with_type(expression, shape, carried),
            None => plan_err!("its result is of type {kind}, which a stream cannot carry; CAST it"),
        }
    }

    /// Casts the result to `data_type`.
    pub fn with_type(expression: Expr, shape: &Shape, data_type: DataType) -> Result<Self> {
        let schema = Arc::new(DFSchema::try_from(shape.schema().clone())?);
        if written_out_size(&expression) > MAX_TERMS {
            return plan_err!(
                "an expression has more than {MAX_TERMS} terms once COALESCE and BETWEEN are written out"
            );
        }
        let context = SimplifyContext::builder().with_schema(schema.clone()).build();
        let lowered =
            coerced(expression, &schema)?.transform_up(|node| lower(node, &schema, &context)).data()?;
        let logical = coerced(lowered, &schema)?.cast_to(&data_type, &*schema)?;
        let physical = create_physical_expr(
            &logical,
            &schema,
            &ExecutionProps::new(),
            &PhysicalPlanningContext::default(),
        )?;
        let physical = physical.transform_up(|node| match node.downcast_ref::<BinaryExpr>() {
            Some(binary) => Ok(Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true)) as _)),
            None => Ok(Transformed::no(node)),
        });
        let physical = physical.data()?;
        check_constants(&physical)?;
        let reads = collect_columns(&physical).iter().map(|column| column.index()).collect();
        Ok(Self { physical, data_type, reads, can_fail: logical.exists(|node| Ok(may_fail(node)))? })
    }

    /// The column that it passes on unchanged, if that is all it does.
    pub fn passed_column(&self) -> Option<usize> {
        self.physical
            .downcast_ref::<datafusion_physical_expr::expressions::Column>()
            .map(|column| column.index())
    }

    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        contained(|| self.physical.evaluate(batch)?.into_array(batch.num_rows()))
    }
}

/// The few rewrites that evaluation depends on. DataFusion's simplifier would fold constants with
/// wrapping arithmetic.
fn lower(node: Expr, schema: &DFSchema, context: &SimplifyContext) -> Result<Transformed<Expr>> {
    check_date_pattern(&node, schema)?;
    Ok(Transformed::yes(match node {
        // Some functions, such as `coalesce`, exist only as their rewrites.
        Expr::ScalarFunction(ScalarFunction { func, args }) => match func.simplify(args, context)? {
            ExprSimplifyResult::Simplified(simpler) => simpler,
            ExprSimplifyResult::Original(args) => Expr::ScalarFunction(ScalarFunction { func, args }),
        },
        Expr::Negative(operand) if operand.get_type(schema)?.is_integer() => {
            lit(ScalarValue::new_zero(&operand.get_type(schema)?)?) - *operand
        }
        // A constant of the wrong type is the manifest's fault and not each record's.
        Expr::Cast(cast) => match &*cast.expr {
            Expr::Literal(value, _) => lit(value.cast_to(cast.field.data_type())?),
            _ => Expr::Cast(cast),
        },
        Expr::AggregateFunction(call) => {
            return plan_err!(
                "`{}` is an aggregate, which only an `aggregate` bolt can compute",
                call.func.name()
            );
        }
        other => return Ok(Transformed::no(other)),
    }))
}

/// A pattern in another notation would come out as it is, for every record. `date_format` is an alias.
fn check_date_pattern(node: &Expr, schema: &DFSchema) -> Result<()> {
    if let Expr::ScalarFunction(call) = node
        && call.name() == "to_char"
        && let [value, Expr::Literal(pattern, _)] = &call.args[..]
        && let Some(pattern) = pattern.try_as_str().flatten().filter(|it| !it.contains('%'))
        // A duration's formats have names, such as 'pretty'.
        && !matches!(value.get_type(schema)?, DataType::Duration(_))
    {
        return plan_err!(
            "the date pattern '{pattern:.60}' has no `%`, so it would be the result itself; \
             patterns are strftime's, so write '%Y-%m-%d %H:%M:%S' for 'yyyy-MM-dd HH:mm:ss'"
        );
    }
    Ok(())
}

/// Some forms are evaluated with two copies of an operand, so nesting them doubles the work each time.
fn written_out_size(node: &Expr) -> usize {
    let mut operands = Vec::new();
    let _ = node.apply_children(|operand| {
        operands.push(written_out_size(operand));
        Ok(TreeNodeRecursion::Continue)
    });
    let copied = match node {
        Expr::Between(_) => 1,
        Expr::ScalarFunction(call) if ["coalesce", "nvl"].contains(&call.name()) => {
            operands.len().saturating_sub(1)
        }
        _ => 0,
    };
    operands.iter().chain(&operands[..copied]).fold(1, |sum, size| sum.saturating_add(*size))
}

fn may_fail(node: &Expr) -> bool {
    match node {
        Expr::BinaryExpr(binary) => {
            use Operator::*;
            !matches!(
                binary.op,
                And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom
            )
        }
        Expr::Cast(cast) => !matches!(cast.field.data_type(), DataType::Utf8View | DataType::Utf8),
        Expr::ScalarFunction(call) => call.name() != "get_field",
        Expr::Like(_) | Expr::SimilarTo(_) | Expr::Negative(_) => true,
        _ => false,
    }
}
