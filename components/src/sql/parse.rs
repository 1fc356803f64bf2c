//! One SQL expression from a manifest, with its names resolved against a stream.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, DataFusionError};
use datafusion_expr::Expr;
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast::{self, Ident, VisitMut, VisitorMut};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use orientstream_spec::manifest::{Place, Placed, suggest};

use super::catalog::{CATALOG, parser_options};
use super::hints::missing_function;
use crate::plan::Site;
use crate::shape::{Shape, find_name};

pub(super) const MAX_SQL_BYTES: usize = 64 << 10;
pub(super) const MAX_DEPTH: usize = 200;

/// Reports what can be found wrong without knowing the input.
pub fn check_syntax(site: &mut Site, text: &Placed<String>) -> Option<ast::Expr> {
    let Placed { value: sql, place } = text;
    if sql.len() > MAX_SQL_BYTES {
        return site.refuse(*place, "has an expression longer than 64KiB", "split it over several bolts");
    }
    let parsed = Parser::new(&GenericDialect).try_with_sql(sql).and_then(|mut parser| {
        let expression = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| expression)
    });
    match parsed {
        Ok(expression) => Some(expression),
        Err(error) => {
            let message = format!(
                "has an expression that is not SQL: {}",
                error.to_string().trim_start_matches("sql parser error: ")
            );
            site.refuse(*place, &message, "write one SQL expression, with text in 'single quotes'")
        }
    }
}

/// Reports what is wrong with the expression, if anything is.
pub fn parse_expression(site: &mut Site, text: &Placed<String>, shape: &Shape) -> Option<Expr> {
    let (mut expression, place) = (check_syntax(site, text)?, &text.place);
    let mut names = Names { site, shape, place: *place, depth: 0, all_known: true };
    if expression.visit(&mut names).is_break() {
        return site.refuse(
            *place,
            &format!("has an expression nested more than {MAX_DEPTH} deep"),
            "simplify it, or use IN",
        );
    }
    names.all_known.then_some(())?;
    let planned = DFSchema::try_from(shape.schema().clone()).and_then(|schema| {
        SqlToRel::new_with_options(&*CATALOG, parser_options()).sql_to_expr(
            expression,
            &schema,
            &mut PlannerContext::new(),
        )
    });
    planned.map_err(|error| site.refuse_sql(*place, &error)).ok()
}

/// DataFusion's message without its prefixes and its requests for bug reports.
pub fn describe_error(error: &DataFusionError) -> String {
    if let Some((cause, fix)) = missing_function(error) {
        return format!("{cause}; {fix}");
    }
    let message = error.find_root().message().to_string();
    // What follows lists every type that it could have had.
    if let Some((function, _)) = message.split_once(" failed to match any signature") {
        let function = function.trim_start_matches("Error during planning: ");
        return format!(
            "{function} does not take arguments of these types; declare other types, or use CAST"
        );
    }
    let lines = message.lines().map(str::trim).take_while(|line| !line.starts_with("This issue was likely"));
    let text = lines.take(3).collect::<Vec<_>>().join(" ").replace("Utf8View", "string");
    text.trim_start_matches("Error during planning: ").chars().take(300).collect()
}

/// Spells each name as the stream does, so that letter case matters only where it must.
struct Names<'a, 'b> {
    site: &'a mut Site<'b>,
    shape: &'a Shape,
    place: Place,
    depth: usize,
    all_known: bool,
}

impl Names<'_, '_> {
    fn resolve(&mut self, path: &mut [Ident]) -> Option<()> {
        let (first, nested) = path.split_first_mut()?;
        let column = self.site.column(
            self.shape,
            &Placed { value: first.value.clone(), place: self.place },
            "uses",
        )?;
        *first = Ident::with_quote('"', self.shape.name(column));
        let mut kind = self.shape.data_type(column);
        for part in nested {
            let fields = if let DataType::Struct(fields) = kind { &fields[..] } else { &[] };
            let names = fields.iter().map(|field| field.name().as_str());
            let Some(field) = find_name(names.clone(), &part.value).map(|index| &fields[index]) else {
                let message = format!("uses `{}`, which `{}` does not have", part.value, first.value);
                return self.site.refuse(self.place, &message, &suggest("it has", &part.value, names));
            };
            (*part, kind) = (Ident::with_quote('"', field.name()), field.data_type());
        }
        Some(())
    }
}

impl VisitorMut for Names<'_, '_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &mut ast::Expr) -> ControlFlow<()> {
        self.depth += 1;
        let resolved = match expression {
            _ if self.depth > MAX_DEPTH => return ControlFlow::Break(()),
            ast::Expr::Identifier(name) => self.resolve(std::slice::from_mut(name)),
            ast::Expr::CompoundIdentifier(path) => self.resolve(path),
            _ => Some(()),
        };
        self.all_known &= resolved.is_some();
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut ast::Expr) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
