# Nexmark query 7: the highest bids of each 10 seconds.
version: 1
name: nexmark-q7

params:
  bid: bid.jsonl
  output: nexmark-q7.jsonl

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
    event_time:
      field: date_time
      max_delay: 4s

bolts:
  highest:
    type: sql
    query: |
      WITH peaks AS (
        SELECT window_start, window_end, max(price) AS most
        FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
        GROUP BY window_start, window_end
      )
      SELECT auction, price, bidder, date_time, extra
      FROM bid JOIN peaks ON price = most AND date_time >= window_start AND date_time < window_end

sinks:
  out:
    type: file
    from: highest
    path: ${output}
    format: json
