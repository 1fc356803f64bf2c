# Nexmark query 2: the bids on a few auctions.
version: 1
name: nexmark-q2

params:
  bid: bid.jsonl
  output: nexmark-q2.jsonl

spouts:
  bid:
    type: file
    path: ${bid}
    format: json
    fields:
      auction: int64
      price: int64

bolts:
  chosen:
    type: sql
    query: |
      SELECT auction, price FROM bid WHERE auction % 123 = 0

sinks:
  out:
    type: file
    from: chosen
    path: ${output}
    format: json
