# Counts the words of standard input, or of `--set input=FILE`. Each word's last row is its count.
version: 1
name: word-count

params:
  input: "-"
  output: "-"

spouts:
  sentences:
    type: file
    path: ${input}
    format: lines

bolts:
  words:
    type: split
    from: sentences
    field: line
    into: word
  counts:
    type: aggregate
    from: words
    group_by: [word]
    compute:
      count: count(*)

sinks:
  out:
    type: file
    from: counts
    path: ${output}
    format: json
