//! A query's tokens, within limits, and with Flink's table arguments in a form that the parser reads.
//!
//! `TABLE(SESSION(TABLE t PARTITION BY k, …))` becomes `SESSION((SELECT * FROM t), partition_by(k), …)`.
//! A new token takes the span of the one that it replaces, so messages point at what was written.

use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::unsupported::other_table_function;
use super::window_table::WindowKind;
use crate::sql::parse::MAX_SQL_BYTES;
use crate::sql::refusal::{Planned, refuse, start_of};

const MAX_BRACKETS: usize = 32;
const MAX_SELECTS: usize = 64;

pub fn tokens(sql: &str) -> Planned<Vec<TokenWithSpan>> {
    if sql.len() > MAX_SQL_BYTES {
        return refuse(None, "has a query longer than 64KiB", "split it over several bolts");
    }
    let mut tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().or_else(|error| {
        let at = start_of(Span::new(error.location, error.location));
        refuse(at, format!("has a query that is not SQL: {}", error.message), "check its quotes")
    })?;
    if let Some(hint) = tokens.iter().find(|it| is_ttl_hint(&it.token)) {
        let fix =
            "leave it out; the bolt's `ttl` bounds joins and deduplication, and a window bounds a GROUP BY";
        return refuse(start_of(hint.span), "uses a STATE_TTL hint, which is not supported", fix);
    }
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    check(&tokens)?;
    let mut at = 0;
    while at < tokens.len() {
        rewrite_call(&mut tokens, at);
        at += 1;
    }
    Ok(tokens)
}

/// Other hints only advise, but without this one state would grow unseen.
fn is_ttl_hint(token: &Token) -> bool {
    matches!(token, Token::Whitespace(Whitespace::MultiLineComment(text))
        if text.starts_with('+') && text.to_uppercase().contains("STATE_TTL"))
}

fn check(tokens: &[TokenWithSpan]) -> Planned<()> {
    let (mut depth, mut negations, mut selects) = (0, 0, 0);
    for (index, TokenWithSpan { token, span }) in tokens.iter().enumerate() {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace => depth = usize::saturating_sub(depth, 1),
            _ if is_word(tokens, index, "case") => depth += 1,
            _ if is_word(tokens, index, "end") => depth = usize::saturating_sub(depth, 1),
            _ => selects += usize::from(is_word(tokens, index, "select")),
        }
        let at = start_of(*span);
        negations = if is_word(tokens, index, "not") { negations + 1 } else { 0 };
        if depth + negations > MAX_BRACKETS {
            return refuse(
                at,
                format!("has brackets, CASE or NOT nested more than {MAX_BRACKETS} deep"),
                "use WITH",
            );
        }
        if selects > MAX_SELECTS {
            return refuse(at, format!("has more than {MAX_SELECTS} SELECTs"), "split it over several bolts");
        }
        let is_call = |at| is(tokens, at + 1, &Token::LParen);
        if is_word(tokens, index, "table")
            && is_call(index)
            && is_call(index + 2)
            && !opens_window(tokens, index + 2)
        {
            return other_table_function(tokens[index + 2].span, &tokens[index + 2].token);
        }
        if is_word(tokens, index, "for") && is_word(tokens, index + 1, "system_time") {
            let fix = "use a `table_join` or `http_lookup` bolt, and query its stream";
            return refuse(at, "uses FOR SYSTEM_TIME, but a stream has no versions to look up", fix);
        }
    }
    Ok(())
}

fn is_word(tokens: &[TokenWithSpan], at: usize, text: &str) -> bool {
    matches!(tokens.get(at).map(|it| &it.token),
        Some(Token::Word(word)) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

fn is(tokens: &[TokenWithSpan], at: usize, token: &Token) -> bool {
    tokens.get(at).is_some_and(|it| it.token == *token)
}

/// The first position from `from` on, outside inner brackets, that is `wanted` or ends the present brackets.
fn find(tokens: &[TokenWithSpan], from: usize, wanted: impl Fn(usize) -> bool) -> usize {
    let mut depth = 0;
    for (at, it) in tokens.iter().enumerate().skip(from) {
        match it.token {
            _ if depth == 0 && (it.token == Token::RParen || wanted(at)) => return at,
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            _ => {}
        }
    }
    tokens.len()
}

fn opens_window(tokens: &[TokenWithSpan], at: usize) -> bool {
    is(tokens, at + 1, &Token::LParen) && WindowKind::NAMES.iter().any(|name| is_word(tokens, at, name))
}

/// Replaces `count` tokens from `at` on.
fn replace(tokens: &mut Vec<TokenWithSpan>, at: usize, count: usize, with: &[Token]) {
    let span = tokens[at.min(tokens.len() - 1)].span;
    tokens.splice(at..at + count, with.iter().map(|token| TokenWithSpan::new(token.clone(), span)));
}

fn rewrite_call(tokens: &mut Vec<TokenWithSpan>, at: usize) {
    if is_word(tokens, at, "table") && is(tokens, at + 1, &Token::LParen) && opens_window(tokens, at + 2) {
        let end = find(tokens, at + 2, |_| false);
        if end < tokens.len() {
            tokens.remove(end);
            tokens.drain(at..at + 2);
        }
    }
    if !opens_window(tokens, at) {
        return;
    }
    let table = find(tokens, at + 2, |at| is_word(tokens, at, "table"));
    if is_word(tokens, table, "table") {
        let ends = |at| is(tokens, at, &Token::Comma) || is_word(tokens, at, "partition");
        let end = find(tokens, table + 1, ends);
        replace(tokens, end, 0, &[Token::RParen]);
        let [select, from] = ["SELECT", "FROM"].map(Token::make_keyword);
        replace(tokens, table, 1, &[Token::LParen, select, Token::Mul, from]);
    }
    let keys = find(tokens, at + 2, |at| is_word(tokens, at, "partition") && is_word(tokens, at + 1, "by"));
    if is_word(tokens, keys, "partition") {
        let next_argument = |at| is_word(tokens, at, "descriptor") || is(tokens, at + 1, &Token::RArrow);
        let end = find(tokens, keys + 2, |at| is(tokens, at, &Token::Comma) && next_argument(at + 1));
        let mut call = vec![Token::Comma, Token::make_word("partition_by", None)];
        if !is(tokens, keys + 2, &Token::LParen) {
            replace(tokens, end, 0, &[Token::RParen]);
            call.push(Token::LParen);
        }
        replace(tokens, keys, 2, &call);
    }
}
