# The tight SLO keeps output flowing, so that a pause stands out from the gaps that are there anyway.
version: 1
name: many-keys

params:
  keys: 10000000
  filling: 10s
  output: counts.jsonl

# Under exactly once, output comes only with each commit, which would hide a pause.
guarantee: at_least_once

slo:
  latency: 50ms

spouts:
  ids:
    type: generator
    dataset: ids
    keys: ${keys}
    rate:
      - {for: "${filling}", at: 1000000/s}
      - {for: 1h, at: 50000/s}

bolts:
  counts:
    type: aggregate
    from: ids
    group_by: [id]
    compute:
      count: count(*)
    parallelism: {max: 8}
  again:
    type: filter
    from: counts
    where: count > 1

sinks:
  out:
    type: file
    from: again
    path: ${output}
