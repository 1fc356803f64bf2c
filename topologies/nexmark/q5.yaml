# Nexmark query 5: every 2 seconds, the auctions with the most bids in the last 10.
version: 1
name: nexmark-q5

params:
  bid: bid.jsonl
  output: nexmark-q5.jsonl

spouts:
  bid:
    type: file
    path: ${bid}
    format: json
    fields:
      auction: int64
      date_time: timestamp
    event_time:
      field: date_time
      max_delay: 4s

bolts:
  hot:
    type: sql
    query: |
      WITH counts AS (
        SELECT window_start, window_end, auction, count(*) AS num
        FROM TABLE(HOP(TABLE bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
        GROUP BY window_start, window_end, auction
      ), peaks AS (
        SELECT window_start, window_end, max(num) AS most FROM counts GROUP BY window_start, window_end
      )
      SELECT window_start, window_end, auction, num
      FROM counts JOIN peaks USING (window_start, window_end)
      WHERE num = most

sinks:
  out:
    type: file
    from: hot
    path: ${output}
    format: json
