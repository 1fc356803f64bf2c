# At 20 ms a request, this rate needs 100 executors.
version: 1
name: lookup-overload

params:
  service: http://127.0.0.1:8081

spouts:
  ids: {type: generator, dataset: ids, rate: 5000/s}

bolts:
  owner:
    type: http_lookup
    from: ids
    url: ${service}/owners/{id}
    fields:
      owner: string
    parallelism: {max: 8}

sinks:
  out: {type: count, from: owner}
