# TPC-H query 3 as SQL: the ten unshipped orders of one market segment with the most revenue.
version: 1
name: tpch-q3-sql

params:
  customer: customer.jsonl
  orders: orders.jsonl
  lineitem: lineitem.jsonl
  output: tpch-q3-sql.jsonl

spouts:
  customer:
    type: file
    path: ${customer}
    format: json
    fields:
      c_custkey: int64
      c_mktsegment: string
  orders:
    type: file
    path: ${orders}
    format: json
    fields:
      o_orderkey: int64
      o_custkey: int64
      o_orderdate: date
      o_shippriority: int32
  lineitem:
    type: file
    path: ${lineitem}
    format: json
    fields:
      l_orderkey: int64
      l_extendedprice: decimal(15, 2)
      l_discount: decimal(15, 2)
      l_shipdate: date

bolts:
  priority:
    type: sql
    query: |
      SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
      FROM customer, orders, lineitem
      WHERE c_mktsegment = 'BUILDING'
        AND c_custkey = o_custkey
        AND l_orderkey = o_orderkey
        AND o_orderdate < DATE '1995-03-15'
        AND l_shipdate > DATE '1995-03-15'
      GROUP BY l_orderkey, o_orderdate, o_shippriority
      ORDER BY revenue DESC, o_orderdate
      LIMIT 10

sinks:
  out:
    type: file
    from: priority
    path: ${output}
    format: json
