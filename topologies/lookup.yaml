# Asks a service for each id's owner while the load rises and falls. examples/owners.py is one: it
# answers GET /owners/ID with {"owner": "…"}. Each request waits, so the executors needed follow the rate.
version: 1
name: lookup

params:
  service: http://127.0.0.1:8081
  output: "-"

spouts:
  events:
    type: generator
    dataset: ids
    rate:
      - {for: 10s, at: 30/s}
      - {for: 20s, at: 400/s}
      - {for: 20s, at: 30/s}

bolts:
  owner:
    type: http_lookup
    from: events
    url: ${service}/owners/{id}
    fields:
      owner: string
    parallelism: {min: 1, max: 32}

sinks:
  out:
    type: file
    from: owner
    path: ${output}
    format: json
