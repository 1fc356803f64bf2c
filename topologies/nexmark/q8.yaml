# Nexmark query 8: people who opened an auction in the same 10 seconds in which they registered.
version: 1
name: nexmark-q8

params:
  person: person.jsonl
  auction: auction.jsonl
  output: nexmark-q8.jsonl

spouts:
  person:
    type: file
    path: ${person}
    format: json
    fields:
      id: int64
      name: string
      date_time: timestamp
    event_time:
      field: date_time
      max_delay: 4s
  auction:
    type: file
    path: ${auction}
    format: json
    fields:
      id: int64
      seller: int64
      date_time: timestamp
    event_time:
      field: date_time
      max_delay: 4s

bolts:
  newcomers:
    type: sql
    query: |
      WITH people AS (
        SELECT id, name, window_start, window_end
        FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
        GROUP BY id, name, window_start, window_end
      ), sellers AS (
        SELECT seller, window_start, window_end
        FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
        GROUP BY seller, window_start, window_end
      )
      SELECT p.id, p.name, p.window_start
      FROM people AS p JOIN sellers AS s
        ON p.id = s.seller AND p.window_start = s.window_start AND p.window_end = s.window_end

sinks:
  out:
    type: file
    from: newcomers
    path: ${output}
    format: json
