# Counts the words of the last ten seconds, every two. Each line of standard input, or of
# `--set input=FILE`, is {"time": ..., "line": ...}, as `orientstream generate timed_sentences` writes it.
version: 1
name: word-count-windowed

params:
  input: "-"
  output: "-"
  size: 10s
  slide: 2s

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
    size: ${size}
    slide: ${slide}
    group_by: [word]
    compute:
      count: count(*)

sinks:
  out:
    type: file
    from: counts
    path: ${output}
    format: json
