//! SQL that cannot be run correctly on a stream, found in the syntax tree because that has its places.
//! Some of it DataFusion would ignore without a word.

use std::fmt::Display;

use datafusion_sql::sqlparser::ast::{
    Distinct, Expr, Function, GroupByExpr, JoinOperator, LimitClause, Query, Select, SetExpr, SetOperator,
    Spanned, TableFactor, TableWithJoins,
};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::WindowKind;
use crate::sql::refusal::{Planned, refuse, start_of};

const WINDOW_EXAMPLE: &str = "write FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(time), INTERVAL '1' MINUTE)) and \
                              GROUP BY window_start, window_end";

fn uses(span: Span, what: &str, fix: &str) -> Planned<()> {
    refuse(start_of(span), format!("uses {what}"), fix)
}

fn not_supported(span: Span, clauses: &[(bool, &str)]) -> Planned<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, name)) => uses(span, &format!("{name}, which is not supported"), "leave it out"),
        None => Ok(()),
    }
}

/// Where a query starts. Its whole span would take a walk over expressions of unchecked depth.
fn opening(body: &SetExpr) -> Span {
    match body {
        SetExpr::Select(select) => select.select_token.0.span,
        SetExpr::Query(query) => opening(&query.body),
        SetExpr::SetOperation { left, .. } => opening(left),
        _ => Span::empty(),
    }
}

pub fn in_query(query: &Query) -> Planned<()> {
    if let Some(with) = query.with.as_ref().filter(|with| with.recursive) {
        return uses(
            with.with_token.0.span,
            "WITH RECURSIVE, but records flow one way",
            "write the steps out",
        );
    }
    if query.fetch.is_some() {
        return uses(opening(&query.body), "FETCH, which is not supported", "write LIMIT");
    }
    let clauses = [
        (!query.locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (query.for_clause.is_some(), "FOR"),
        (query.settings.is_some(), "SETTINGS"),
        (query.format_clause.is_some(), "FORMAT"),
        (!query.pipe_operators.is_empty(), "the pipe operator"),
    ];
    not_supported(opening(&query.body), &clauses)?;
    in_body(&query.body)
}

fn in_body(body: &SetExpr) -> Planned<()> {
    match body {
        SetExpr::Select(_) | SetExpr::Query(_) => Ok(()),
        SetExpr::SetOperation { op: SetOperator::Union, left, right, .. } => {
            in_body(left).and(in_body(right))
        }
        SetExpr::SetOperation { op, right, .. } => {
            uses(opening(right), &format!("{op}, which is not supported"), "write it as a join")
        }
        SetExpr::Values(_) => {
            uses(Span::empty(), "VALUES, which is no stream", "use CASE, or a `table_join` bolt with a file")
        }
        _ => uses(
            Span::empty(),
            "a statement that is no SELECT",
            "write a SELECT, and let a sink write its rows",
        ),
    }
}

pub fn in_ordering(query: &Query) -> Planned<()> {
    let limited = !matches!(query.limit_clause, None | Some(LimitClause::LimitOffset { limit: None, .. }));
    match (&query.order_by, &query.limit_clause) {
        (Some(order), _) if !limited => uses(
            order.span(),
            "ORDER BY without LIMIT, but a stream has no end at which to sort it",
            "add a LIMIT, or leave ORDER BY out",
        ),
        (None, Some(limit)) => uses(
            limit.span(),
            "LIMIT or OFFSET without ORDER BY, so which rows it keeps would be left to chance",
            "add an ORDER BY",
        ),
        _ => Ok(()),
    }
}

pub fn in_select(select: &Select) -> Planned<()> {
    let span = select.select_token.0.span;
    if select.from.is_empty() {
        return uses(span, "SELECT without FROM, which is no stream", "add FROM and a spout or bolt");
    }
    if select.projection.is_empty() {
        return uses(span, "SELECT with no columns", "name them, or write `*`");
    }
    if let Some(Distinct::On(_)) = select.distinct {
        let fix = "keep the rows with ROW_NUMBER() OVER (PARTITION BY … ORDER BY …) = 1";
        return uses(span, "DISTINCT ON, which is not supported", fix);
    }
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    let clauses = [
        (!modifiers.is_empty(), "WITH ROLLUP, CUBE or TOTALS"),
        (select.into.is_some(), "SELECT INTO"),
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
    ];
    not_supported(span, &clauses)?;
    select.from.iter().try_for_each(in_joins)
}

fn in_joins(table: &TableWithJoins) -> Planned<()> {
    use JoinOperator::*;
    for join in &table.joins {
        let (what, fix) = match join.join_operator {
            Join(_) | Inner(_) | Left(_) | LeftOuter(_) => continue,
            Right(_) | RightOuter(_) => ("a RIGHT JOIN", "swap the tables and write LEFT JOIN"),
            FullOuter(_) => ("a FULL JOIN", "write a LEFT JOIN, or UNION ALL with GROUP BY"),
            CrossJoin(_) => ("a CROSS JOIN", "write JOIN … ON with a key that both tables have"),
            AsOf { .. } => ("an ASOF JOIN", "write JOIN … ON with a key and bounds on the two times"),
            _ => ("a semi, anti or lateral join", "write JOIN or LEFT JOIN"),
        };
        return uses(
            opening_of_table(&join.relation),
            &format!("{what}, which is not supported on streams"),
            fix,
        );
    }
    match &table.relation {
        TableFactor::NestedJoin { table_with_joins, .. } => in_joins(table_with_joins),
        _ => Ok(()),
    }
}

fn opening_of_table(table: &TableFactor) -> Span {
    match table {
        TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => name.span(),
        TableFactor::Derived { subquery, .. } => opening(&subquery.body),
        TableFactor::NestedJoin { table_with_joins, .. } => opening_of_table(&table_with_joins.relation),
        _ => Span::empty(),
    }
}

pub fn other_table_function(span: Span, name: &dyn Display) -> Planned<()> {
    uses(span, &format!("the table function `{name}`, which is not TUMBLE, HOP or SESSION"), WINDOW_EXAMPLE)
}

pub fn in_table(table: &TableFactor) -> Planned<()> {
    let span = opening_of_table(table);
    match table {
        TableFactor::Table { name, args: Some(_), .. } if WindowKind::named(&name.to_string()).is_none() => {
            other_table_function(span, name)
        }
        TableFactor::Table { sample, with_ordinality, with_hints, partitions, .. } => not_supported(
            span,
            &[
                (sample.is_some(), "TABLESAMPLE"),
                (*with_ordinality, "WITH ORDINALITY"),
                (!with_hints.is_empty() || !partitions.is_empty(), "a table hint"),
            ],
        ),
        TableFactor::Derived { lateral: true, .. } | TableFactor::Function { .. } => {
            uses(span, "LATERAL, a correlated subquery", "join with the subquery on a key")
        }
        TableFactor::Derived { sample, .. } => not_supported(span, &[(sample.is_some(), "TABLESAMPLE")]),
        TableFactor::NestedJoin { table_with_joins, .. } => in_joins(table_with_joins),
        TableFactor::UNNEST { .. } => {
            uses(span, "UNNEST, which is not supported in a query", "put an `unnest` bolt before this one")
        }
        TableFactor::MatchRecognize { .. } => {
            uses(span, "MATCH_RECOGNIZE, which is not supported", "use LAG")
        }
        _ => uses(
            span,
            "a kind of table that is not supported",
            "read a stream, a subquery or a window function",
        ),
    }
}

pub fn in_expression(expression: &Expr) -> Planned<()> {
    match expression {
        Expr::Subquery(subquery) | Expr::Exists { subquery, .. } | Expr::InSubquery { subquery, .. } => uses(
            opening(&subquery.body),
            "a subquery inside an expression, and neither a correlated subquery nor any other can run there",
            "move it to FROM, and join with it on a key",
        ),
        Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => uses(
            sets.iter()
                .flatten()
                .find(|it| matches!(it, Expr::Identifier(_)))
                .map_or(Span::empty(), Expr::span),
            "ROLLUP, CUBE or GROUPING SETS, which are not supported",
            "give each grouping its own bolt",
        ),
        Expr::Function(call) => in_call(call),
        _ => Ok(()),
    }
}

fn in_call(call: &Function) -> Planned<()> {
    let (name, span) = (call.name.to_string().to_uppercase(), call.name.span());
    match name.as_str() {
        "LEAD" => uses(span, "LEAD, which needs rows that have not come yet", "use LAG on the later row"),
        "RANK" | "DENSE_RANK" | "PERCENT_RANK" | "CUME_DIST" | "NTILE" | "NTH_VALUE" => {
            uses(span, &format!("{name}, which is not supported on streams"), "use ROW_NUMBER")
        }
        "FIRST_VALUE" | "LAST_VALUE" => {
            uses(span, &format!("{name}, which is not supported"), "use LAG, or ROW_NUMBER = 1")
        }
        "UNNEST" => {
            uses(span, "UNNEST, which is not supported in a query", "put an `unnest` bolt before this one")
        }
        _ if WindowKind::named(name.trim_end_matches("_START").trim_end_matches("_END")).is_some() => {
            uses(span, &format!("{name} as a function, and windows are tables"), WINDOW_EXAMPLE)
        }
        _ => Ok(()),
    }
}
