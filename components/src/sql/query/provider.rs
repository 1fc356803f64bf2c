//! What DataFusion needs to plan a query: its tables, and the catalog's functions.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Result, TableReference, plan_datafusion_err};
use datafusion_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner};
use datafusion_expr::{AggregateUDF, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF};
use datafusion_sql::planner::{NullOrdering, ParserOptions, SqlToRel};
use datafusion_sql::sqlparser::ast::{Query, Statement};

use super::window_table::WindowPlanner;
use super::{Source, Spellings, Syntax};
use crate::shape::Shape;
use crate::sql::catalog::{CATALOG, parser_options};
use crate::sql::refusal::Planned;

/// A query as DataFusion planned it. No optimizer rule has touched it.
pub struct Logical {
    pub sources: Vec<Source<LogicalPlan>>,
    pub plan: LogicalPlan,
    pub spellings: Spellings,
}

/// A table that is one of [`Logical::sources`].
pub struct Scanned {
    pub source: usize,
    fields: Fields,
}

impl TableSource for Scanned {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields.clone()))
    }
}

impl Logical {
    /// `streams` are the shapes of [`Syntax::streams`].
    pub fn new(syntax: Syntax, streams: &[&Shape]) -> Planned<Self> {
        let mut spellings = Spellings::new(streams.iter().copied());
        let mut options = ConfigOptions::default();
        // It would drop the ORDER BY of one subquery's LIMIT for lack of a LIMIT in another.
        options.sql_parser.enable_subquery_sort_elimination = false;
        let mut tables = Tables { fields: Vec::new(), planners: [Arc::new(WindowPlanner)], options };
        let (mut sources, mut streams) = (Vec::new(), streams.iter());
        for source in syntax.sources {
            let (fields, source) = match source {
                Source::Stream { name, at } => {
                    let shape = streams.next().expect("every stream has a shape");
                    (spellings.fields_of(shape), Source::Stream { name, at })
                }
                Source::With { query, uses } => {
                    let query = tables.plan(query, &mut spellings)?;
                    (query.schema().fields().clone(), Source::With { query, uses })
                }
            };
            tables.fields.push(fields);
            sources.push(source);
        }
        Ok(Self { plan: tables.plan(syntax.query, &mut spellings)?, sources, spellings })
    }
}

struct Tables {
    /// Of each source so far.
    fields: Vec<Fields>,
    planners: [Arc<dyn RelationPlanner>; 1],
    options: ConfigOptions,
}

impl Tables {
    fn plan(&self, mut query: Box<Query>, spellings: &mut Spellings) -> Result<LogicalPlan> {
        spellings.fold(&mut query);
        let options = ParserOptions {
            enable_ident_normalization: false,
            collect_spans: true,
            default_null_ordering: NullOrdering::NullsLast,
            ..parser_options()
        };
        SqlToRel::new_with_options(self, options).sql_statement_to_plan(Statement::Query(query))
    }
}

impl ContextProvider for Tables {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let source = name.table().parse().ok().filter(|source| *source < self.fields.len());
        let source = source.ok_or_else(|| plan_datafusion_err!("`{name}` is no table"))?;
        Ok(Arc::new(Scanned { source, fields: self.fields[source].clone() }))
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.planners
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        CATALOG.get_expr_planners()
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        CATALOG.get_function_meta(name)
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        CATALOG.get_aggregate_meta(name)
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        match name {
            "row_number" => Some(datafusion_functions_window::row_number::row_number_udwf()),
            "lag" => Some(datafusion_functions_window::lead_lag::lag_udwf()),
            _ => None,
        }
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn udf_names(&self) -> Vec<String> {
        CATALOG.udf_names()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        CATALOG.udaf_names()
    }

    fn udwf_names(&self) -> Vec<String> {
        vec!["row_number".to_owned(), "lag".to_owned()]
    }
}
