# Word count between two topics, exactly once, for one process and for workers alike.
version: 1
name: shared-words

params:
  brokers: 127.0.0.1:9092
  input: sentences
  output: counts
  latency: 1s

slo:
  latency: ${latency}
key_groups: 1024

spouts:
  sentences: {type: kafka, brokers: "${brokers}", topic: "${input}", group: "${input}", format: lines}

bolts:
  words: {type: split, from: sentences, field: line, into: word}
  counts: {type: aggregate, from: words, group_by: [word], compute: {count: count(*)}}

sinks:
  out: {type: kafka, from: counts, brokers: "${brokers}", topic: "${output}"}
