//! The functions that SQL may call.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Column, Result, ScalarValue, TableReference, plan_err};
use datafusion_expr::planner::{ContextProvider, ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion_expr::{
    AggregateUDF, ColumnarValue, Expr, GetFieldAccess, HigherOrderUDF, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TableSource, Volatility, WindowUDF,
};
use datafusion_functions::{core, datetime, unicode};
use datafusion_sql::planner::ParserOptions;

use crate::shape::find_name;
use crate::types::TIMESTAMP;

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::new);

pub struct Catalog {
    scalars: HashMap<String, Arc<ScalarUDF>>,
    aggregates: HashMap<String, Arc<AggregateUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    options: ConfigOptions,
}

/// `0.1` is exact, as SQL says, and text is the type that streams carry.
pub fn parser_options() -> ParserOptions {
    ParserOptions {
        parse_float_as_decimal: true,
        map_string_types_to_utf8view: true,
        ..ParserOptions::default()
    }
}

impl Catalog {
    fn new() -> Self {
        let clock = |name, kind| {
            Arc::new(ScalarUDF::from(Clock {
                name,
                kind,
                signature: Signature::nullary(Volatility::Volatile),
            }))
        };
        let clocks = [
            ("now", TIMESTAMP),
            ("proctime", TIMESTAMP),
            ("current_timestamp", TIMESTAMP),
            ("current_date", DataType::Date32),
            ("today", DataType::Date32),
        ];
        let mut scalars = HashMap::new();
        for function in datafusion_functions::all_default_functions()
            .into_iter()
            .chain(clocks.map(|(name, kind)| clock(name, kind)))
        {
            let names = function.aliases().iter().cloned().chain([function.name().to_owned()]);
            scalars.extend(names.map(|name| (name, function.clone())));
        }
        scalars.remove("current_time");
        let aggregates = datafusion_functions_aggregate::all_default_aggregate_functions();
        Self {
            scalars,
            aggregates: aggregates
                .into_iter()
                .flat_map(|function| {
                    let names = [function.aliases(), &[function.name().to_owned()]].concat();
                    names.into_iter().map(move |name| (name, function.clone()))
                })
                .collect(),
            planners: vec![
                Arc::new(NestedFields),
                Arc::new(core::planner::CoreFunctionPlanner::default()),
                Arc::new(datetime::planner::DatetimeFunctionPlanner),
                Arc::new(unicode::planner::UnicodeFunctionPlanner),
                Arc::new(datafusion_functions_aggregate::planner::AggregateFunctionPlanner),
                Arc::new(datafusion_functions_window::planner::WindowFunctionPlanner),
            ],
            options: ConfigOptions::default(),
        }
    }
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        plan_err!("an expression cannot read the table `{name}`")
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.scalars.get(name).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregates.get(name).cloned()
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        self.scalars.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.aggregates.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Plans `parent['child']`, and `parent.child` in any letter case.
#[derive(Debug)]
struct NestedFields;

impl ExprPlanner for NestedFields {
    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        path: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let (mut value, mut kind) = (Expr::Column(Column::from((qualifier, field))), field.data_type());
        for part in path {
            let fields = if let DataType::Struct(fields) = kind { &fields[..] } else { &[] };
            let found = find_name(fields.iter().map(|it| it.name().as_str()), part).map(|at| &fields[at]);
            // DataFusion discards an error from here, and reports an unknown name later.
            value = core::expr_fn::get_field(value, found.map_or(part, |it| it.name()).as_str());
            kind = found.map_or(&DataType::Null, |it| it.data_type());
        }
        Ok(PlannerResult::Planned(value))
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        _: &datafusion_common::DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        match raw.field_access {
            GetFieldAccess::NamedStructField { name } => {
                Ok(PlannerResult::Planned(core::expr_fn::get_field(raw.expr, name)))
            }
            _ => plan_err!("a list cannot be indexed"),
        }
    }
}

/// The time at which a block is evaluated. DataFusion's own is fixed when the query is planned.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Clock {
    name: &'static str,
    kind: DataType,
    signature: Signature,
}

impl ScalarUDFImpl for Clock {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.kind.clone())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let now = ScalarValue::TimestampMicrosecond(Some(chrono::Utc::now().timestamp_micros()), None);
        Ok(ColumnarValue::Scalar(now.cast_to(&self.kind)?))
    }
}
