# The lookup between two topics, for workers. Each keeps to eight requests at once, so a rising load takes more of them.
# The service answers GET /owners/ID with {"owner": "…"}.
version: 1
name: lookup-kafka

params:
  brokers: 127.0.0.1:9092
  input: ids
  output: owners
  service: http://127.0.0.1:8081

slo:
  latency: 2s

tuning:
  limits: {workers: 4, threads: 1}

spouts:
  events:
    type: kafka
    brokers: ${brokers}
    topic: ${input}
    fields:
      id: int64

bolts:
  owner:
    type: http_lookup
    from: events
    url: ${service}/owners/{id}
    fields:
      owner: string
    parallelism: {min: 1, max: 8}

sinks:
  out:
    type: kafka
    from: owner
    brokers: ${brokers}
    topic: ${output}
