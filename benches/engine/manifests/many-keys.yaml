# The tight SLO keeps output flowing, so that a pause stands out from the gaps that are there anyway.
version: 1
name: many-keys

params:
  keys: 100000
  output: counts.jsonl

slo:
  latency: 50ms

spouts:
  ids:
    type: generator
    dataset: ids
    keys: ${keys}
    rate: 50000/s

bolts:
  counts:
    type: aggregate
    from: ids
    group_by: [id]
    compute:
      count: count(*)
    parallelism: {max: 8}

sinks:
  out:
    type: file
    from: counts
    path: ${output}
