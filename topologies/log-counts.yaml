# Counts serious log messages by severity and code, from one Kafka topic to another.
version: 1
name: log-counts

params:
  brokers: 127.0.0.1:9092

slo:
  latency: 500ms

spouts:
  logs:
    type: kafka
    brokers: ${brokers}
    topic: logs
    start: earliest
    format: json
    fields:
      severity: string
      code: int64

bolts:
  serious:
    type: filter
    from: logs
    where: severity IN ('error', 'warning')
  counts:
    type: aggregate
    from: serious
    group_by: [severity, code]
    compute:
      messages: count(*)

sinks:
  out:
    type: kafka
    from: counts
    brokers: ${brokers}
    topic: log-counts
    format: json
