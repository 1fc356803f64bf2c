# The ten most frequent words of the last minute, every ten seconds.
#   orientstream generate timed_sentences --count 100000 | orientstream run rolling-top-words.yaml
version: 1
name: rolling-top-words

params:
  input: "-"
  output: "-"
  top: 10

spouts:
  sentences:
    type: file
    path: ${input}
    format: json
    fields:
      time: timestamp
      line: string
    event_time:
      field: time
      max_delay: 1s

bolts:
  words:
    type: split
    from: sentences
    field: line
    into: word
  counts:
    type: window
    from: words
    size: 1m
    slide: 10s
    group_by: [word]
    compute:
      count: count(*)
  top:
    type: top_n
    from: counts
    group_by: [window_end]
    order_by: [count DESC, word]
    limit: ${top}
    rank: rank

sinks:
  out:
    type: file
    from: top
    path: ${output}
    format: json
