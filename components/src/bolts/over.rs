use std::time::Duration;

use datafusion_sql::sqlparser::ast::{Expr, FunctionArguments};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use orientstream_spec::manifest::{Named, Placed};
use orientstream_spec::settings;

use crate::over::{Call, Frame, Over};
use crate::plan::Site;
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::sql::parse_expression;
use crate::time::micros;

/// Longer text is left to the parser that limits nesting.
const LONGEST_CALL: usize = 1024;

settings! {
    /// Adds fields to each record that are computed from the records of its key so far, itself included.
    pub struct OverBolt {
        /// The fields of the key. Left out, all records have one key.
        group_by: Option<Vec<Placed<String>>>,
        /// New fields. Each is `row_number()`, `lag(value, offset, default)`, or a SQL expression over
        /// aggregates.
        compute: Named<Placed<String>>,
        /// The event time by which records are sorted first. Late ones go to the stream `id.late`. Left
        /// out, records are taken as they arrive.
        order_by: Option<Placed<String>>,
        /// Aggregates cover this many records before the current one.
        rows: Option<Placed<u64>>,
        /// Aggregates cover the records of this span up to the current one: in event time with `order_by`,
        /// and otherwise by the clock.
        range: Option<Duration>,
    }
}

impl ComponentType for OverBolt {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let shape = &inputs.shape;
        let key = site.key_columns(shape, &self.group_by.unwrap_or_default(), "groups by");
        let time = self.order_by.map(|name| site.column(shape, &name, "is ordered by"));
        let calls =
            self.compute.0.iter().map(|(name, text)| Some((name.value.clone(), call(site, text, shape)?)));
        let calls = calls.collect::<Vec<_>>().into_iter().collect::<Option<_>>();
        site.refuse_grouping("`group_by`")?;
        let frame = match (self.rows, self.range) {
            (Some(rows), Some(_)) => {
                return site.refuse(rows.place, "has both `rows` and `range`", "remove one of them");
            }
            (rows, None) => Frame::Rows(rows.map(|rows| rows.value)),
            (None, range) => Frame::Range(range.map(micros)),
        };
        let time = time.map_or(Some(None), |found| found.map(Some))?;
        let added = Over { key: key?, time, frame, calls: calls? }.add(site, &inputs);
        site.or_refuse(site.component.id.place, added).map(drop)
    }
}

fn call(site: &mut Site, text: &Placed<String>, shape: &Shape) -> Option<Call> {
    let (name, arguments) = as_one_call(&text.value).unwrap_or_default();
    let parse = |site: &mut Site, sql: &String| {
        parse_expression(site, &Placed { value: sql.clone(), place: text.place }, shape)
    };
    match (name.as_str(), &arguments[..]) {
        ("row_number", []) => Some(Call::RowNumber),
        ("lag", [value, rest @ ..]) if rest.len() <= 2 => {
            let Ok(offset) = rest.first().map_or(Ok(1), |offset| offset.parse()) else {
                return site.refuse(text.place, "has a `lag` whose offset is no whole number", "write, say, `lag(price, 2)`");
            };
            let default = rest.get(1).map_or(Some(None), |default| parse(site, default).map(Some));
            Some(Call::Lag { value: parse(site, value)?, offset, default: default? })
        }
        _ if ["lag(", "row_number("].iter().any(|call| text.value.to_lowercase().contains(call)) => site.refuse(
            text.place,
            "uses `lag` or `row_number` in a way that it cannot compute",
            "write just `row_number()` or `lag(value, offset, default)`, and compute with it in a `select` bolt",
        ),
        _ => parse(site, &text.value).map(Call::Aggregate),
    }
}

/// The name and the arguments, if `sql` is one plain call of a function.
fn as_one_call(sql: &str) -> Option<(String, Vec<String>)> {
    let mut parser =
        Parser::new(&GenericDialect).try_with_sql(Some(sql).filter(|it| it.len() <= LONGEST_CALL)?).ok()?;
    let Expr::Function(call) = parser.parse_expr().ok()? else { return None };
    parser.expect_token(&Token::EOF).ok()?;
    let FunctionArguments::List(list) = call.args else { return None };
    let is_plain = call.over.is_none() && call.filter.is_none() && call.null_treatment.is_none();
    (is_plain && list.clauses.is_empty() && list.duplicate_treatment.is_none())
        .then(|| (call.name.to_string().to_lowercase(), list.args.iter().map(ToString::to_string).collect()))
}
