# Sentences arrive far faster than they can be counted.
version: 1
name: cpu-overload

spouts:
  sentences: {type: generator, dataset: sentences, rate: 50000000/s}

bolts:
  words: {type: split, from: sentences, field: line, into: word, parallelism: {max: 8}}
  counts: {type: aggregate, from: words, group_by: [word], compute: {count: count(*)}, parallelism: {max: 8}}

sinks:
  out: {type: count, from: counts}
