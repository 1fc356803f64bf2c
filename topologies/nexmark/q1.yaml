# Nexmark query 1: converts each bid from dollars to euros.
version: 1
name: nexmark-q1

params:
  bid: bid.jsonl
  output: nexmark-q1.jsonl

spouts:
  bid:
    type: file
    path: ${bid}
    format: json
    fields:
      auction: int64
      bidder: int64
      price: int64
      date_time: timestamp
      extra: string

bolts:
  euros:
    type: sql
    query: |
      SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid

sinks:
  out:
    type: file
    from: euros
    path: ${output}
    format: json
