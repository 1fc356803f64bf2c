# shell-bolt.yaml, with a function over Arrow batches in place of the pystorm bolt.
version: 1
name: arrow-word-count

params:
  input: sentences.txt
  output: counts.jsonl

spouts:
  sentences:
    type: file
    path: ${input}
    format: lines

bolts:
  words:
    type: python
    from: sentences
    path: split_batch.py
    fields:
      word: string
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
