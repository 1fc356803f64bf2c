//! Every feature gives DuckDB's answer. A new case is one more line.

use super::harness::check;

const UPDATING: bool = true;
const APPEND_ONLY: bool = false;

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn projections_filters_and_unions() {
    let queries = "
        SELECT * FROM sales
        SELECT ID, region AS Area, B.REGION FROM Buyers AS B
        SELECT id, units * amount AS total, upper(shop) AS shop, coalesce(buyer, -1) AS buyer FROM sales WHERE units > 2
        SELECT id, CASE WHEN units > 4 THEN 'many' ELSE 'few' END AS size FROM sales WHERE shop LIKE '%1' OR buyer IS NULL
        SELECT id, twice + twice AS four FROM (SELECT id, units * 2 AS twice FROM sales WHERE id > 9) WHERE twice > 6 AND id < 500
        SELECT id FROM (SELECT * FROM sales WHERE units <> 0) WHERE 17 % units = 1
        WITH sales(n, u) AS (SELECT id, units FROM sales WHERE units IN (1, 2)) SELECT n FROM sales WHERE u BETWEEN 2 AND 5
        SELECT id, buyer, shop AS place FROM sales UNION ALL SELECT id, buyer, page FROM visits UNION ALL SELECT id, 7, NULL FROM buyers
        SELECT * FROM (SELECT id, amount FROM sales UNION ALL SELECT id, buyer FROM visits) WHERE amount > 20 AND id < 300
        WITH big AS (SELECT id, units + 1 AS u FROM sales) SELECT * FROM big WHERE u > 7 UNION ALL SELECT * FROM big WHERE u > 8
        SELECT * FROM buyers UNION ALL SELECT * FROM buyers";
    check(APPEND_ONLY, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn aggregates() {
    let queries = "
        SELECT shop, count(*) AS n, count(units) AS known, sum(amount) AS total, avg(units) AS mean, min(ts) AS earliest FROM sales GROUP BY shop
        SELECT count(*) AS n, max(amount) AS most FROM sales
        SELECT count(*) AS n, sum(units) AS units FROM sales WHERE id < 0
        SELECT count(DISTINCT buyer) AS buyers, shop, count(*) FILTER (WHERE units > 4) AS big FROM sales GROUP BY shop
        SELECT units % 3 AS rest, sum(units * amount) + 1 AS total FROM sales GROUP BY 1
        SELECT count(*) AS n FROM sales GROUP BY buyer
        SELECT buyer, count(*) AS n FROM sales GROUP BY buyer HAVING count(*) % 2 = 0 AND buyer > 3 AND sum(units) > 10
        SELECT shop, count(*) AS n, count(1) AS again FROM sales GROUP BY shop, sales.shop, 1
        SELECT DISTINCT shop, units FROM sales
        SELECT buyer FROM sales WHERE units = 1 UNION SELECT buyer FROM visits WHERE id < 9
        SELECT n, count(*) AS buyers, max(most) AS most FROM (SELECT count(*) AS n, max(amount) AS most FROM sales GROUP BY buyer) GROUP BY n
        SELECT sum(n2) AS total FROM (SELECT count(*) * 2 AS n2 FROM sales GROUP BY buyer) WHERE n2 < 40
        SELECT buyer, count(*) AS n FROM (SELECT buyer FROM sales UNION ALL SELECT buyer FROM visits) GROUP BY buyer";
    check(UPDATING, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn windows() {
    let queries = "
        SELECT window_start, shop, count(*) AS n, sum(amount) AS total FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, shop
        SELECT window_time, count(DISTINCT buyer) AS buyers FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) WHERE units > 2 GROUP BY window_start, window_end, window_time
        SELECT window_start, window_end, shop, avg(amount) AS mean, max(units) AS most FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND)) GROUP BY window_start, window_end, shop HAVING count(*) > 9
        SELECT window_end, sum(worth) AS total FROM (SELECT window_end, units * amount AS worth FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND))) GROUP BY window_end
        SELECT window_start, window_end, count(*) AS n FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND)) WHERE ts < window_start + INTERVAL '3' SECOND GROUP BY window_start, window_end
        SELECT id, window_start, window_end, window_time FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND)) WHERE units = 3
        SELECT DISTINCT window_start, shop FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND))
        SELECT window_start, window_end, buyer, count(*) AS n FROM TABLE(SESSION(TABLE sales PARTITION BY buyer, DESCRIPTOR(ts), INTERVAL '3' SECOND)) WHERE buyer > 4 GROUP BY window_start, window_end, buyer
        SELECT window_start, window_end, shop, units, sum(amount) AS total FROM TABLE(SESSION(TABLE sales PARTITION BY shop, units, DESCRIPTOR(ts), INTERVAL '3' SECOND)) GROUP BY window_start, window_end, units, shop HAVING window_start > '2026-03-01 10:00:30'
        WITH few AS (SELECT * FROM sales WHERE units = 1) SELECT window_start, window_end, count(*) AS n FROM TABLE(SESSION(TABLE few, DESCRIPTOR(ts), INTERVAL '3' SECOND)) GROUP BY window_start, window_end
        SELECT window_end, max(n) AS most FROM (SELECT window_start, window_end, count(*) AS n FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND)) GROUP BY window_start, window_end, buyer) GROUP BY window_end
        WITH short AS (SELECT window_time AS t, count(*) AS n FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, window_time) SELECT window_start, max(n) AS most FROM TABLE(TUMBLE(TABLE short, DESCRIPTOR(t), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end
        WITH events AS (SELECT ts, buyer FROM sales UNION ALL SELECT ts, buyer FROM visits) SELECT window_start, count(buyer) AS n FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end";
    check(APPEND_ONLY, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn joins_that_only_add_rows() {
    let queries = "
        SELECT s.id, b.id AS other, region FROM sales AS s JOIN buyers AS b ON s.buyer = b.buyer
        SELECT buyer, sales.id, page FROM sales JOIN visits USING (buyer) WHERE units = 1 AND sales.id < visits.id
        SELECT s.id, v.id AS visit, region FROM sales s, visits v, buyers b WHERE v.buyer = b.buyer AND b.id = s.id AND s.units > 2
        SELECT a.id, b.id AS later FROM sales a JOIN sales b ON a.id + 1 = b.id AND a.shop = b.shop
        SELECT s.id, v.id AS visit FROM sales s JOIN visits v ON s.buyer = v.buyer AND v.ts BETWEEN s.ts - INTERVAL '5' SECOND AND s.ts
        SELECT s.id, v.id AS visit FROM sales s, visits v WHERE s.buyer = v.buyer AND s.ts < v.ts AND s.ts + INTERVAL '4' SECOND > v.ts
        SELECT a.id, b.units FROM sales a JOIN sales b ON a.shop = b.shop AND a.ts = b.ts
        SELECT a.id, b.units FROM sales a LEFT JOIN sales b ON a.shop = b.shop AND b.ts = a.ts AND b.units > 3
        SELECT s.id, page FROM sales s LEFT JOIN visits v ON s.buyer = v.buyer AND s.ts BETWEEN v.ts AND v.ts + INTERVAL '3' SECOND AND units > 1
        SELECT s.id, v.id AS visit FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) s JOIN TABLE(TUMBLE(TABLE visits, DESCRIPTOR(ts), INTERVAL '10' SECOND)) v ON s.buyer = v.buyer AND s.window_start = v.window_start AND s.window_end = v.window_end
        SELECT s.id, s.window_end FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) s LEFT JOIN TABLE(TUMBLE(TABLE visits, DESCRIPTOR(ts), INTERVAL '10' SECOND)) v ON s.buyer = v.buyer AND s.window_end = v.window_end WHERE v.id IS NULL
        WITH peaks AS (SELECT window_start, window_end, max(units) AS most FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end) SELECT id FROM sales JOIN peaks ON units = most AND ts >= window_start AND ts < window_end
        WITH pairs AS (SELECT s.ts, page FROM sales s JOIN visits v ON s.buyer = v.buyer AND v.ts BETWEEN s.ts AND s.ts + INTERVAL '9' SECOND) SELECT window_start, page, count(*) AS n FROM TABLE(TUMBLE(TABLE pairs, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, page";
    check(APPEND_ONLY, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn joins_that_update() {
    let queries = "
        SELECT s.id, region FROM sales s LEFT JOIN buyers b ON s.buyer = b.buyer
        SELECT s.id, known FROM sales s LEFT JOIN (SELECT buyer, 1 AS known, id FROM buyers) b ON s.buyer = b.buyer AND b.id > 9 AND s.units > 3
        SELECT s.id FROM sales s LEFT JOIN buyers b ON s.buyer = b.buyer WHERE b.id IS NULL AND s.units < 4
        SELECT region, sum(amount) AS total FROM sales JOIN buyers USING (buyer) GROUP BY region
        SELECT region, count(*) AS n FROM sales LEFT JOIN buyers USING (buyer) GROUP BY region
        SELECT s.id FROM sales s JOIN (SELECT ts, count(*) AS n FROM sales GROUP BY ts) t ON s.ts = t.ts
        SELECT b.id, n FROM buyers b JOIN (SELECT buyer, count(*) AS n FROM sales GROUP BY buyer) s ON b.buyer = s.buyer
        WITH totals AS (SELECT buyer, count(*) AS n FROM sales GROUP BY buyer) SELECT a.buyer, b.buyer AS peer FROM totals a JOIN totals b ON a.n = b.n WHERE a.buyer < 9";
    check(UPDATING, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn rankings_that_update() {
    let queries = "
        SELECT id, amount FROM sales ORDER BY amount DESC, id LIMIT 5
        SELECT id FROM sales ORDER BY units * amount NULLS FIRST, id DESC LIMIT 70 OFFSET 3
        SELECT id FROM sales ORDER BY ts DESC LIMIT 1
        SELECT buyer, sum(amount) AS total FROM sales GROUP BY buyer ORDER BY total DESC LIMIT 4
        SELECT buyer FROM sales GROUP BY buyer ORDER BY count(*), buyer LIMIT 4
        SELECT * FROM (SELECT id, units FROM sales ORDER BY id DESC LIMIT 20) WHERE units > 3
        SELECT * FROM (SELECT shop, id, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC, id) AS place FROM sales) WHERE place <= 3 AND id > 99
        SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY units % 2 ORDER BY amount, id) AS place FROM sales) WHERE place = 2
        SELECT shop, buyer, count(*) AS n FROM sales GROUP BY shop, buyer QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY count(*) DESC, buyer) < 3
        SELECT buyer, id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY ts DESC) = 1
        SELECT buyer, id FROM sales QUALIFY ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY PROCTIME() DESC) = 1
        SELECT shop, sum(units) AS units FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY ts DESC) AS n FROM sales) WHERE n = 1 GROUP BY shop
        SELECT id, lag(id) OVER (PARTITION BY shop ORDER BY ts) AS earlier FROM sales QUALIFY ROW_NUMBER() OVER (ORDER BY amount DESC, id) <= 5";
    check(UPDATING, queries);
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn rankings_and_preceding_rows_that_only_add_rows() {
    let queries = "
        SELECT buyer, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY PROCTIME()) AS n FROM sales) WHERE n = 1
        SELECT * FROM (SELECT id, window_end, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY amount DESC, id) AS place FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND))) WHERE place <= 2
        SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start ORDER BY n DESC, shop) AS place FROM (SELECT window_start, shop, count(*) AS n FROM TABLE(HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '7' SECOND, INTERVAL '16' SECOND)) GROUP BY window_start, window_end, shop)) WHERE place BETWEEN 2 AND 3
        SELECT id, amount - lag(amount) OVER w AS change, lag(units, 2, -1) OVER w AS earlier FROM sales WINDOW w AS (PARTITION BY shop ORDER BY ts)
        SELECT * FROM (SELECT id, shop, units, lag(id) OVER (PARTITION BY shop ORDER BY PROCTIME()) AS earlier FROM sales) WHERE units > 4 AND shop <> 'shop 1'
        SELECT id, ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY ts) AS n, sum(amount) OVER (ORDER BY ts) AS total FROM sales
        SELECT id, avg(units) OVER v AS mean, max(amount) OVER v AS most FROM sales WINDOW v AS (PARTITION BY shop ORDER BY ts ROWS BETWEEN 3 PRECEDING AND CURRENT ROW)
        SELECT id, count(*) OVER (PARTITION BY shop ORDER BY ts RANGE BETWEEN INTERVAL '5' SECOND PRECEDING AND CURRENT ROW) AS recent FROM sales
        SELECT window_start, n - lag(n) OVER (ORDER BY window_start) AS change FROM (SELECT window_start, count(*) AS n FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end)";
    check(APPEND_ONLY, queries);
}
