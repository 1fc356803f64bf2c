//! A parsed query in which every table is a numbered source: a stream, or a query that WITH names.
//!
//! DataFusion would copy a WITH query into each place that uses it. As a source it is planned once.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{
    Expr, Ident, ObjectName, Query, Select, Spanned, Statement, TableAlias, TableFactor, VisitMut, VisitorMut,
};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;
use orientstream_spec::manifest::Place;

use super::tokens::tokens;
use super::unsupported;
use crate::shape::find_name;
use crate::sql::parse::MAX_DEPTH;
use crate::sql::refusal::{Planned, Refusal, refuse, start_of};

const MAX_TABLES: usize = 64;
/// Levels of the parser's own recursion, of which a subquery takes a few.
const MAX_RECURSION: usize = 128;

pub struct Syntax {
    /// Each comes after those that it reads.
    pub sources: Vec<Source<Box<Query>>>,
    pub query: Box<Query>,
}

pub enum Source<Q> {
    Stream { name: String, at: Option<Place> },
    With { query: Q, uses: usize },
}

impl Syntax {
    pub fn parse(sql: &str) -> Planned<Self> {
        let mut query = only_query(sql)?;
        let mut hoisting = Hoisting::default();
        match query.visit(&mut hoisting) {
            ControlFlow::Break(refusal) => Err(refusal),
            ControlFlow::Continue(()) => Ok(Self { sources: hoisting.sources, query }),
        }
    }

    /// The streams that it reads, each once.
    pub fn streams(&self) -> impl Iterator<Item = (&str, Option<Place>)> {
        self.sources.iter().filter_map(|source| match source {
            Source::Stream { name, at } => Some((name.as_str(), *at)),
            Source::With { .. } => None,
        })
    }
}

fn only_query(sql: &str) -> Planned<Box<Query>> {
    let tokens = tokens(sql)?;
    let Some(first) = tokens.first().cloned() else {
        return refuse(None, "has an empty query", "write SELECT … FROM a spout or bolt");
    };
    let not_a_query = || {
        let message = format!("has a statement that starts with {}, and only a query can run", first.token);
        refuse(start_of(first.span), message, "write a SELECT, and let a sink write its rows")
    };
    let starts = ["select", "with", "from", "values", "("];
    if !starts.iter().any(|start| first.token.to_string().eq_ignore_ascii_case(start)) {
        return not_a_query();
    }
    let mut parser =
        Parser::new(&GenericDialect).with_recursion_limit(MAX_RECURSION).with_tokens_with_locations(tokens);
    let Statement::Query(query) = parser.parse_statement().map_err(not_sql)? else { return not_a_query() };
    let ended = parser.consume_token(&Token::SemiColon);
    let next = parser.peek_token();
    match next.token {
        Token::EOF => Ok(query),
        _ if ended => refuse(start_of(next.span), "has several statements", "give each query its own bolt"),
        _ => parser.expected("the end of the query", next).map_err(not_sql),
    }
}

fn not_sql(error: ParserError) -> Refusal {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return Refusal { at: None, message: "has a query nested too deep".into(), fix: "use WITH".into() };
    };
    let (text, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
    let numbers = place.split_once(", Column: ");
    Refusal {
        at: numbers.and_then(|(line, column)| {
            Some(Place { line: line.parse().ok()?, column: column.parse().ok()? })
        }),
        message: format!("has a query that is not SQL: {}", text.chars().take(200).collect::<String>()),
        fix: "put text in 'single quotes', and a name that is a keyword or has a `-` in \"double quotes\""
            .into(),
    }
}

#[derive(Default)]
struct Hoisting {
    sources: Vec<Source<Box<Query>>>,
    /// For each enclosing query, what its WITH names and which source that is.
    scopes: Vec<Vec<(TableAlias, usize)>>,
    tables: usize,
    depth: usize,
    /// The next subquery is a window function's table.
    table_is_due: bool,
}

fn flow(checked: Planned<()>) -> ControlFlow<Refusal> {
    checked.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl Hoisting {
    /// Replaces a table's name by its source's number, and keeps the name as its alias.
    fn number(&mut self, name: &mut ObjectName, alias: &mut Option<TableAlias>) -> Planned<()> {
        let at = start_of(name.span());
        self.tables += 1;
        if self.tables > MAX_TABLES {
            return refuse(at, format!("names more than {MAX_TABLES} tables"), "split it over several bolts");
        }
        let parts: Vec<&Ident> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let written = parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        let last = parts.last().map_or(Ident::new(""), |last| (*last).clone());
        let alias =
            alias.get_or_insert(TableAlias { explicit: true, name: last, columns: Vec::new(), at: None });
        let named = self.scopes.iter().rev().find_map(|scope| {
            find_name(scope.iter().map(|(it, _)| it.name.value.as_str()), &written).map(|at| &scope[at])
        });
        let source = if let Some((defined, source)) = named {
            if alias.columns.is_empty() {
                alias.columns.clone_from(&defined.columns);
            }
            *source
        } else {
            let same = |source: &Source<_>| matches!(source, Source::Stream { name, .. } if *name == written);
            self.sources.iter().position(same).unwrap_or_else(|| {
                self.sources.push(Source::Stream { name: written, at });
                self.sources.len() - 1
            })
        };
        if let Source::With { uses, .. } = &mut self.sources[source] {
            *uses += 1;
        }
        *name = ObjectName::from(vec![Ident::with_span(name.span(), source.to_string())]);
        Ok(())
    }
}

impl VisitorMut for Hoisting {
    type Break = Refusal;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Refusal> {
        flow(unsupported::in_query(query))?;
        let scope = self.scopes.len();
        self.scopes.push(Vec::new());
        for mut named in query.with.take().into_iter().flat_map(|with| with.cte_tables) {
            let name = &named.alias.name;
            if self.scopes[scope].iter().any(|(other, _)| other.name.value == name.value) {
                return flow(refuse(start_of(name.span), format!("defines `{name}` twice"), "rename one"));
            }
            named.query.visit(self)?;
            self.scopes[scope].push((named.alias, self.sources.len()));
            self.sources.push(Source::With { query: named.query, uses: 0 });
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Refusal> {
        self.scopes.pop();
        flow(unsupported::in_ordering(query))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Refusal> {
        flow(unsupported::in_select(select))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Refusal> {
        flow(unsupported::in_table(table))?;
        match table {
            TableFactor::Table { name, alias, args: None, .. } => return flow(self.number(name, alias)),
            TableFactor::Table { .. } => self.table_is_due = true,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Refusal> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("has an expression nested more than {MAX_DEPTH} deep");
            return flow(refuse(None, message, "simplify it, or use IN"));
        }
        if matches!(expression, Expr::Subquery(_)) && std::mem::take(&mut self.table_is_due) {
            return ControlFlow::Continue(());
        }
        flow(unsupported::in_expression(expression))
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Refusal> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
