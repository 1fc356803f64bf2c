//! TUMBLE, HOP and SESSION: tables of another table's rows, each with the bounds of its window.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableSource};
use datafusion_sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned, TableFactor,
};
use orientstream_spec::manifest::Place;

use crate::sql::interval::micros;
use crate::sql::refusal::{Planned, refuse, start_of};
use crate::types::TIMESTAMP;
use crate::windows::WINDOW_FIELDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    Tumble,
    Hop,
    Session,
}

impl WindowKind {
    pub(super) const NAMES: [&str; 3] = ["TUMBLE", "HOP", "SESSION"];

    pub(super) fn named(name: &str) -> Option<Self> {
        let index = Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name))?;
        Some([Self::Tumble, Self::Hop, Self::Session][index])
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Tumble => &["data", "timecol", "size"],
            Self::Hop => &["data", "timecol", "slide", "size"],
            Self::Session => &["data", "timecol", "gap"],
        }
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Tumble => "write TABLE(TUMBLE(TABLE t, DESCRIPTOR(time), size))",
            Self::Hop => "write TABLE(HOP(TABLE t, DESCRIPTOR(time), slide, size))",
            Self::Session => "write TABLE(SESSION(TABLE t PARTITION BY key, DESCRIPTOR(time), gap))",
        }
    }
}

pub struct WindowTable {
    pub kind: WindowKind,
    pub input: LogicalPlan,
    pub time: Expr,
    pub partition_by: Vec<Expr>,
    /// In microseconds, and in the order of the parameters.
    pub lengths: Vec<i64>,
    pub at: Option<Place>,
}

impl TableSource for WindowTable {
    fn schema(&self) -> SchemaRef {
        let bounds = WINDOW_FIELDS.map(|name| Arc::new(Field::new(name, TIMESTAMP, true)));
        Arc::new(Schema::new(self.input.schema().fields().iter().cloned().chain(bounds).collect::<Vec<_>>()))
    }
}

#[derive(Debug)]
pub(super) struct WindowPlanner;

impl RelationPlanner for WindowPlanner {
    fn plan_relation(
        &self,
        table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args: Some(arguments), .. } = &table
            && let Some(kind) = WindowKind::named(&name.to_string())
        {
            let windows = plan(kind, start_of(name.span()), &arguments.args, context)?;
            let qualifier = windows.input.schema().iter().find_map(|(qualifier, _)| qualifier.cloned());
            let scan =
                LogicalPlanBuilder::scan(qualifier.unwrap_or(kind.name().into()), Arc::new(windows), None);
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                scan?.build()?,
                alias.clone(),
            ))));
        }
        Ok(RelationPlanning::Original(Box::new(table)))
    }
}

/// An argument's name, if it has one, and its value.
fn parts(argument: &FunctionArg) -> Option<(Option<String>, &ast::Expr)> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some((None, value)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
            Some((Some(name.value.to_lowercase()), value))
        }
        _ => None,
    }
}

/// The arguments of `value`, if it is a call of `function`.
fn arguments_of<'a>(function: &str, value: &'a ast::Expr) -> Option<Vec<&'a ast::Expr>> {
    let ast::Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) = value else {
        return None;
    };
    name.to_string().eq_ignore_ascii_case(function).then_some(())?;
    list.args.iter().map(|argument| Some(parts(argument)?.1)).collect()
}

fn plan(
    kind: WindowKind,
    at: Option<Place>,
    arguments: &[FunctionArg],
    context: &mut dyn RelationPlannerContext,
) -> Planned<WindowTable> {
    let misused = || refuse(at, format!("gives {} the wrong arguments", kind.name()), kind.usage());
    let Some(mut arguments) = arguments.iter().map(parts).collect::<Option<Vec<_>>>() else {
        return misused();
    };
    let mut keys = Vec::new();
    if kind == WindowKind::Session {
        arguments
            .retain(|(_, value)| arguments_of("partition_by", value).map(|it| keys.extend(it)).is_none());
    }
    let find = |(position, parameter): (usize, &&str)| {
        let named = arguments.iter().find(|(name, _)| name.as_deref() == Some(*parameter));
        Some(named.or(arguments.get(position).filter(|(name, _)| name.is_none()))?.1)
    };
    let values: Option<Vec<_>> = kind.parameters().iter().enumerate().map(find).collect();
    let values = values.filter(|values| values.len() == arguments.len()).unwrap_or_default();
    let [ast::Expr::Subquery(subquery), descriptor, lengths @ ..] = &values[..] else { return misused() };
    let Some(&[time]) = arguments_of("descriptor", descriptor).as_deref() else { return misused() };

    let subquery = subquery.clone();
    let input = context.plan(TableFactor::Derived { lateral: false, subquery, alias: None, sample: None })?;
    if let Some(field) =
        input.schema().fields().iter().find(|field| WINDOW_FIELDS.contains(&field.name().as_str()))
    {
        let message = format!("gives {} a table that already has `{}`", kind.name(), field.name());
        return refuse(at, message, "rename it with AS in a subquery, or leave it out");
    }
    let mut micros_of =
        |length: &&ast::Expr| match micros(&context.sql_to_expr((*length).clone(), &DFSchema::empty())?) {
            Some(micros @ 1..) => Ok(micros),
            _ => refuse(
                start_of(length.span()).or(at),
                format!("gives {} `{length}`, which is no fixed and positive length of time", kind.name()),
                "write, say, INTERVAL '10' SECOND; months and years differ in length",
            ),
        };
    let lengths = lengths.iter().map(&mut micros_of).collect::<Planned<_>>()?;
    let mut column = |name: &ast::Expr| context.sql_to_expr(name.clone(), input.schema());
    let (time, partition_by) = (column(time)?, keys.into_iter().map(column).collect::<Result<_>>()?);
    Ok(WindowTable { kind, input, time, partition_by, lengths, at })
}
