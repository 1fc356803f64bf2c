//! What cannot be run on a stream is refused by name, at its place, with a fix.

use orientstream_components::{Options, load};
use orientstream_spec::manifest::Problem;

use super::harness::manifest;
use crate::support::Scratch;

/// What the message or the fix must say, and a query in which `^` marks the place, if it is not the start.
const REFUSED: &str = "
    ORDER BY without LIMIT | SELECT id FROM sales ORDER BY ^id
    LIMIT or OFFSET without ORDER BY | SELECT id FROM sales LIMIT ^3
    no positive whole number | SELECT id FROM sales ORDER BY id LIMIT -1
    CROSS JOIN | SELECT 1 FROM sales CROSS JOIN ^visits
    a cross join of `sales` and `visits` | SELECT units FROM sales, visits
    RIGHT JOIN | SELECT 1 FROM sales RIGHT JOIN ^visits USING (id)
    FULL JOIN | SELECT 1 FROM sales FULL OUTER JOIN ^visits USING (id)
    non-equi join | SELECT 1 FROM sales s JOIN visits v ON ^s.id < v.id
    correlated subquery | SELECT id FROM sales s WHERE EXISTS (^SELECT 1 FROM visits v WHERE v.id = s.id)
    subquery inside an expression | SELECT id FROM sales WHERE id IN (^SELECT id FROM visits)
    LATERAL | SELECT 1 FROM sales s, LATERAL (^SELECT * FROM visits v WHERE v.id = s.id) AS t
    LEAD | SELECT ^lead(id) OVER (ORDER BY ts) FROM sales
    FIRST_VALUE | SELECT ^first_value(id) OVER (ORDER BY ts) FROM sales
    no columns | SELECT FROM sales
    neither in GROUP BY | SELECT shop, ^id FROM sales GROUP BY shop
    DENSE_RANK | SELECT ^dense_rank() OVER (ORDER BY ts) FROM sales
    not in the order of time | SELECT sum(units) OVER (PARTITION BY ^shop) FROM sales
    not in the order of time | SELECT row_number() OVER (ORDER BY ^amount DESC) FROM sales
    not an event time | SELECT lag(id) OVER (ORDER BY ^amount) FROM sales
    preceding rows | SELECT sum(id) OVER (ORDER BY ^ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM sales
    WITH RECURSIVE | WITH RECURSIVE t AS (SELECT id FROM sales) SELECT * FROM t
    starts with INSERT | INSERT INTO sales SELECT * FROM sales
    starts with DELETE | DELETE FROM sales
    starts with CREATE | CREATE TABLE t (a INT)
    several statements | SELECT id FROM sales; ^SELECT id FROM visits
    EXCEPT | SELECT id FROM sales EXCEPT ^SELECT id FROM visits
    ROLLUP | SELECT count(*) FROM sales GROUP BY ROLLUP (^shop)
    TABLESAMPLE | SELECT id FROM ^sales TABLESAMPLE SYSTEM (10)
    without FROM | SELECT 1
    updating table | SELECT count(*) FROM sales UNION ALL SELECT id FROM visits
    now() or random() | SELECT shop FROM sales GROUP BY shop HAVING max(ts) > now()
    not among the aggregates | SELECT median(^units) FROM sales
    overflow | SELECT 9223372036854775807 + 1 FROM sales
    '%Y-%m-%d | SELECT DATE_FORMAT(^ts, 'yyyy-MM-dd') FROM sales
    '%Y-%m-%d | SELECT to_char(^ts, 'YYYY') FROM sales
    STATE_TTL hint | SELECT ^/*+ STATE_TTL('sales' = '1d') */ shop FROM sales GROUP BY shop
    ORDER BY PROCTIME() | WITH t AS (SELECT * FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts) = 1) SELECT * FROM TABLE(^TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR))
    `<= N` | SELECT id FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY ^amount) AS rn FROM sales) WHERE rn IN (1, 2)
    CASE WHEN | SELECT ^IF(id > 1, 1, 0) FROM sales
    a % b | SELECT ^MOD(id, 2) FROM sales
    EXTRACT(HOUR FROM t) | SELECT ^HOUR(ts) FROM sales
    add the value to GROUP BY | SELECT ^LISTAGG(shop, ',') FROM sales
    parent.child | SELECT ^JSON_VALUE(shop, '$.a') FROM sales
    AS BIGINT | SELECT ^TIMESTAMPDIFF(SECOND, ts, ts) FROM sales
    t + INTERVAL | SELECT ^TIMESTAMPADD(MINUTE, 5, ts) FROM sales
    regexp_replace | SELECT ^REGEXP_EXTRACT(shop, '[0-9]+') FROM sales
    date_trunc | SELECT FLOOR(ts TO HOUR) FROM sales
    Did you mean `upper` | SELECT ^uper(shop) FROM sales
    see docs/sql.md | SELECT ^parse_url(shop) FROM sales
    not SQL | SELECT id FROM sales WHERE id = 1 ^2
    Did you mean `amount` | SELECT id, ^amonut FROM sales
    Did you mean `sales` | SELECT id FROM ^sale
    more than one field | SELECT ^ts FROM sales JOIN visits USING (id)
    two fields named `id` | SELECT * FROM sales JOIN visits ON units = visits.id
    closes a cycle | SELECT * FROM ^q0
    as a function | SELECT count(*) FROM sales GROUP BY ^TUMBLE(ts, INTERVAL '1' HOUR)
    CUMULATE | SELECT * FROM TABLE(^CUMULATE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' DAY))
    wrong arguments | SELECT * FROM TABLE(^HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR))
    slide, then the size | SELECT * FROM TABLE(^HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '2' HOUR, INTERVAL '1' HOUR))
    no fixed and positive length | SELECT * FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL ^'1' MONTH))
    not an event time | SELECT * FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(^id), INTERVAL '1' HOUR))
    `nope` | SELECT * FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR)) WHERE ^nope > 0
    rows of a SESSION | SELECT * FROM TABLE(^SESSION(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR))
    other keys | SELECT shop FROM TABLE(^SESSION(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY window_end, shop";

fn problems(scratch: &Scratch, manifest: &str) -> Vec<Problem> {
    let options = Options { check_only: true, ..Options::default() };
    load(&scratch.manifest(manifest), &options).err().map_or(Vec::new(), |rejected| rejected.problems)
}

fn problems_of(scratch: &Scratch, query: &str) -> Vec<Problem> {
    problems(scratch, &manifest(&[query], |_| String::new(), ""))
}

#[test]
fn each_is_refused_by_name_at_its_place() {
    let (scratch, mut faults) = (Scratch::new(), String::new());
    for (mention, marked) in REFUSED.lines().filter_map(|line| line.trim().split_once(" | ")) {
        let query = marked.replace('^', "");
        let found = problems_of(&scratch, &query);
        let line = scratch.read("m.yaml").lines().position(|line| line.trim() == query).unwrap() + 1;
        let column = "      ".len() + marked.find('^').unwrap_or(0) + 1;
        let is_right = |Problem { place, message, fix }: &Problem| {
            (place.line, place.column) == (line, column) && format!("{message} {fix}").contains(mention)
        };
        if !matches!(&found[..], [only] if is_right(only)) {
            faults += &format!("\n{marked}\n  wanted `{mention}` at {line}:{column}, and got {found:?}");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn a_ttl_is_refused_unless_an_operator_forgets_by_it() {
    let scratch = Scratch::new();
    let found = |query: &str| problems(&scratch, &manifest(&[query], |_| String::new(), "ttl: 1h"));
    let join = "SELECT s.id FROM sales s JOIN visits v ON s.id = v.id";
    assert_eq!(found(join), []);
    assert_eq!(
        found("SELECT id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY PROCTIME()) = 1"),
        []
    );
    for query in ["SELECT shop, count(*) FROM sales GROUP BY shop", &format!("{join} AND s.ts = v.ts")] {
        let found = found(query);
        assert!(matches!(&found[..], [only] if only.message.contains("`ttl` that nothing")), "{found:?}");
    }
}

#[test]
fn a_place_is_found_however_the_query_is_written_in_yaml() {
    let scratch = Scratch::new();
    for (written, place, remark) in [
        ("|\n\n      SELECT id,\n        nope FROM ids", (10, 9), ""),
        ("SELECT nope FROM ids", (7, 19), ""),
        ("'SELECT nope FROM ids'", (7, 20), ""),
        ("SELECT id,\n      nope FROM ids", (7, 12), "(line 1, column 12 of the query)"),
    ] {
        let spouts = "spouts: {ids: {type: generator, dataset: ids}}";
        let sinks = "sinks: {out: {type: count, from: q}}";
        let found = problems(
            &scratch,
            &format!("{spouts}\nbolts:\n  q:\n    type: sql\n    query: {written}\n{sinks}"),
        );
        assert_eq!((found[0].place.line, found[0].place.column), place, "{written}");
        assert!(found[0].message.ends_with(remark), "{found:?}");
    }
}

#[test]
fn deep_and_long_queries_are_refused_by_their_limits() {
    let nested =
        |open: &str, inner: &str, close: &str, times| open.repeat(times) + inner + &close.repeat(times);
    let select = |value: String| format!("SELECT {value} FROM sales");
    let scratch = Scratch::new();
    for (query, mention) in [
        (select(format!("'{}'", "x".repeat(70_000))), "64KiB"),
        (select(nested("(", "1", ")", 30_000)), "32 deep"),
        (select(nested("", "1", "+1", 30_000)), "200 deep"),
        (select(nested("", "id", "::int", 12_000)), "200 deep"),
        (select(nested("- ", "1", "", 30_000)), "deep"),
        (select(nested("NOT ", "true", "", 15_000)), "deep"),
        (select(nested("CASE WHEN true THEN ", "1", " END", 2000)), "deep"),
        (select(nested("coalesce(", "id", ", 1)", 30)), "terms"),
        (select(nested("CAST(", "id", "", 30)), "not SQL"),
        (format!("SELECT 1 FROM {}", nested("(", "sales ,", ")", 30)), "not SQL"),
        (nested("", "SELECT id FROM sales", " UNION ALL SELECT id FROM sales", 2000), "64 SELECTs"),
        (nested("", "SELECT 1 FROM sales", ", sales", 5000), "64 tables"),
    ] {
        let found = problems_of(&scratch, &query);
        assert!(found.first().is_some_and(|it| it.message.contains(mention)), "{}: {found:?}", &query[..40]);
    }
}

#[test]
fn queries_that_double_at_every_step_stay_small_or_are_refused() {
    let chain = |step: &str| {
        let steps = (0..30).map(|n| format!(", t{} AS ({})", n + 1, step.replace('#', &format!("t{n}"))));
        format!(
            "WITH t0 AS (SELECT id FROM sales){} SELECT id FROM t30 WHERE id > 0",
            steps.collect::<String>()
        )
    };
    let scratch = Scratch::new();
    assert_eq!(problems_of(&scratch, &chain("SELECT id + id AS id FROM #")), []);
    assert_eq!(problems_of(&scratch, &chain("SELECT a.id FROM # a JOIN # b ON a.id = b.id")), []);
    let found = problems_of(&scratch, &chain("SELECT id FROM # UNION ALL SELECT id FROM #"));
    assert!(found[0].message.contains("more than 256 streams"), "{found:?}");
    let found = problems_of(&scratch, &chain("SELECT a.id FROM # a LEFT JOIN # b ON a.id = b.id"));
    assert!(found[0].message.contains("more than 256 fields"), "{found:?}");
}
