version: 1
name: {name}
slo:
  latency: 1s  # the promise: 99% of records take no longer

spouts:
  input:
    {keys}

bolts:
  kept:
    type: sql
    query: SELECT * FROM input  # filter, group, join or window here

sinks:
  output:
    type: file
    from: kept
    path: "-"  # standard output
    format: json
