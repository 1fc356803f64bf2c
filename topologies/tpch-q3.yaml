# TPC-H query 3: the ten unshipped orders of the highest value. Each order's last row is the answer, and
# an order that has left the ten ends with `"_deleted": true`.
version: 1
name: tpch-q3

params:
  customer: customer.jsonl
  orders: orders.jsonl
  lineitem: lineitem.jsonl
  output: "-"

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
  builders:
    type: filter
    from: customer
    where: c_mktsegment = 'BUILDING'
  placed:
    type: filter
    from: orders
    where: o_orderdate < DATE '1995-03-15'
  unshipped:
    type: filter
    from: lineitem
    where: l_shipdate > DATE '1995-03-15'
  builders_orders:
    type: join
    from: [builders, placed]
    on: {c_custkey: o_custkey}
  items:
    type: join
    from: [builders_orders, unshipped]
    on: {o_orderkey: l_orderkey}
  revenues:
    type: aggregate
    from: items
    group_by: [l_orderkey, o_orderdate, o_shippriority]
    compute:
      revenue: sum(l_extendedprice * (1 - l_discount))
  top:
    type: top_n
    from: revenues
    order_by: [revenue DESC, o_orderdate]
    limit: 10

sinks:
  out:
    type: file
    from: top
    path: ${output}
    format: json
