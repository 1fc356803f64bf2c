version: 1
name: log-counts

params:
  input: logs.jsonl
  output: counts.jsonl

spouts:
  logs:
    type: file
    path: ${input}
    format: json
    fields:
      severity: string
      code: int64

bolts:
  serious:
    type: filter
    from: logs
    where: severity IN ('error', 'warning')
  counts:
    type: aggregate
    from: serious
    group_by: [severity, code]
    compute:
      count: count(*)

sinks:
  out:
    type: file
    from: counts
    path: ${output}
    format: json
