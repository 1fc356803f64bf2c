//! What a query is planned as, by what `explain` shows.

use serde_json::Value;

use super::harness::{manifest, operators};
use crate::support::Scratch;

/// The query's own operators, and then the spouts'.
fn plan(query: &str) -> (Vec<Value>, Vec<Value>) {
    let scratch = Scratch::new();
    let all = operators(&scratch.manifest(&manifest(&[query], |_| String::new(), "")));
    all.into_iter().partition(|operator| operator["component"] == "q0")
}

fn texts(operators: &[Value], key: &str) -> Vec<String> {
    operators.iter().filter_map(|operator| Some(operator[key].as_str()?.to_owned())).collect()
}

fn kinds(query: &str) -> String {
    texts(&plan(query).0, "kind").join(" ")
}

/// The id of the one operator whose description has `does`.
#[track_caller]
fn id_of(query: &str, does: &str) -> String {
    let mut own = plan(query).0;
    own.retain(|operator| operator["does"].as_str().is_some_and(|it| it.contains(does)));
    assert_eq!(own.len(), 1, "{query}: {own:?}");
    texts(&own, "id").remove(0)
}

#[test]
fn filters_go_below_joins_and_unused_fields_are_not_decoded() {
    let (own, others) = plan(
        "SELECT page, count(*) FROM (SELECT * FROM sales) AS s, visits AS v \
         WHERE s.buyer = v.buyer AND units > 2 AND page <> '/' GROUP BY page",
    );
    assert_eq!(texts(&own[..2], "does"), ["WHERE units > 2", "WHERE page <> '/'"]);
    let sources = own[..2].iter().map(|filter| filter["inputs"][0]["from"].as_str().unwrap());
    assert!(sources.eq(["sales/time", "visits/time"]));
    let decoder = others.iter().find(|operator| operator["id"] == "sales").unwrap();
    let mut fields = decoder["fields"].as_array().unwrap().clone();
    fields.retain(|field| field["used"] == true);
    assert_eq!(texts(&fields, "name"), ["ts", "buyer", "units"]);
}

#[test]
fn a_query_takes_no_more_stages_than_its_bolts_would() {
    assert_eq!(
        kinds("SELECT shop, count(*) AS n FROM sales WHERE id > 0 GROUP BY shop"),
        "filter combine aggregate"
    );
    assert_eq!(
        kinds("SELECT x FROM (SELECT y AS x FROM (SELECT id AS y FROM sales WHERE id > 1)) WHERE x < 9"),
        "filter select"
    );
    let hop = "TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '1' HOUR))";
    assert_eq!(
        kinds(&format!("SELECT count(*) FROM {hop} GROUP BY window_start, window_end")),
        "combine window select"
    );
    let twice = "WITH t AS (SELECT shop, count(*) AS n FROM sales GROUP BY shop) SELECT a.n FROM t a JOIN t b USING (shop)";
    assert_eq!(kinds(twice), "combine aggregate join select");
}

#[test]
fn a_join_keeps_rows_only_as_long_as_its_conditions_need() {
    let join = "SELECT s.id FROM sales s JOIN visits v ON s.buyer = v.buyer";
    id_of(join, "over the whole history");
    id_of(&format!("{join} AND v.ts > s.ts"), "over the whole history");
    id_of(&format!("{join} WHERE v.ts BETWEEN s.ts - INTERVAL '1' MINUTE AND s.ts"), "-60s to 0s");
    id_of(&format!("{join} AND v.ts = s.ts"), "0s to 0s");
    id_of(&format!("{join} AND v.ts = s.ts + INTERVAL '2' SECOND"), "2s to 2s");
    let windows = |table| format!("TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '1' HOUR)");
    let query = format!(
        "SELECT s.id FROM {} s JOIN {} v USING (window_start, window_end)",
        windows("sales"),
        windows("visits")
    );
    id_of(&query, "within each window");
}

#[test]
fn flinks_spellings_of_a_window_are_one_operator() {
    let id = |table: &str| {
        id_of(
            &format!("SELECT count(*) FROM {table} GROUP BY window_start, window_end, shop, buyer"),
            "SESSION",
        )
    };
    let plain =
        id("TABLE(SESSION(TABLE sales PARTITION BY shop, buyer, DESCRIPTOR(ts), INTERVAL '1' MINUTE))");
    for other in [
        "session(table SALES partition by (shop, buyer), descriptor(TS), interval '60' seconds) AS s",
        "TABLE(SESSION(DATA => TABLE sales PARTITION BY shop, buyer, GAP => INTERVAL '1' MINUTE, TIMECOL => DESCRIPTOR(ts)))",
        "TABLE(SESSION((SELECT * FROM sales) PARTITION BY shop, buyer, DESCRIPTOR(ts), INTERVAL '1' MINUTE))",
    ] {
        assert_eq!(id(other), plain);
    }
}

#[test]
fn ids_outlive_edits_elsewhere_in_the_query() {
    let totals = "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop";
    let id = id_of(totals, "sum(amount) GROUP");
    for edited in [
        "select SHOP, SUM(s.amount) as revenue from Sales s -- renamed\n      group by 1".to_owned(),
        "SELECT shop, sum(amount) FROM sales WHERE units > 1 GROUP BY shop HAVING sum(amount) > 5".to_owned(),
        format!("{totals} ORDER BY total LIMIT 3"),
        format!(
            "SELECT total FROM (SELECT page, count(*) FROM visits GROUP BY page) JOIN ({totals}) ON page = shop"
        ),
    ] {
        assert_eq!(id_of(&edited, "sum(amount) GROUP"), id, "{edited}");
    }
    assert_ne!(id_of(&totals.replace("shop", "buyer"), "sum(amount) GROUP"), id);
}

#[test]
fn operators_that_do_the_same_keep_their_ids_when_they_change_places() {
    let ids = |first: u32, second: u32| {
        let side =
            |units| format!("(SELECT shop, count(*) AS n FROM sales WHERE units = {units} GROUP BY shop)");
        let (mut own, _) =
            plan(&format!("SELECT a.n FROM {} a JOIN {} b USING (shop)", side(first), side(second)));
        own.retain(|operator| operator["kind"] == "aggregate");
        texts(&own, "id")
    };
    let (one, other) = (ids(1, 2), ids(2, 1));
    assert_eq!([&one[0], &one[1]], [&other[1], &other[0]]);
}
