# Running aggregates, windows that come and go, and both kinds of exactly-once sink.
version: 1
name: soak

params:
  rate: 500000/s
  brokers: 127.0.0.1:9092
  topic: soak
  output: hot.jsonl

spouts:
  readings:
    type: generator
    dataset: sensors
    keys: 100000
    rate: ${rate}
    event_time: {field: time}

bolts:
  totals:
    type: aggregate
    from: readings
    group_by: [device]
    compute:
      readings: count(*)
      highest: max(value)
  watched:
    type: filter
    from: totals
    where: device < 100
  minutes:
    type: window
    from: readings
    size: 1m
    group_by: [device]
    compute:
      highest: max(value)
  hot:
    type: filter
    from: minutes
    where: highest > 35

sinks:
  to_kafka:
    type: kafka
    from: watched
    brokers: ${brokers}
    topic: ${topic}
  to_file:
    type: file
    from: hot
    path: ${output}
