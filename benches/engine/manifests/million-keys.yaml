version: 1
name: million-keys

params:
  input: words.txt

checkpoints:
  interval: 1s

# Both runs then have the same configuration throughout.
tuning:
  mode: off

spouts:
  lines:
    type: file
    path: ${input}
    format: lines

bolts:
  words:
    type: split
    from: lines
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
    type: count
    from: counts
