# Nexmark query 0: passes every bid on, and so measures reading and writing.
version: 1
name: nexmark-q0

params:
  bid: bid.jsonl
  output: nexmark-q0.jsonl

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
  bids:
    type: sql
    query: |
      SELECT auction, bidder, price, date_time, extra FROM bid

sinks:
  out:
    type: file
    from: bids
    path: ${output}
    format: json
