# Parses a Log4j-style log, counts its lines by level, and copies the serious ones to a table.
version: 1
name: log-analysis

params:
  input: "-"
  follow: false
  output: levels.jsonl
  serious: serious.csv

spouts:
  log:
    type: file
    path: ${input}
    format: lines
    follow: ${follow}

bolts:
  entries:
    type: parse
    from: log
    # 2024-01-31 12:00:00,123 WARN [main] text
    pattern: '^(?<time>\S+ \S+) (?:- )?(?<level>[A-Z]+) +(?<message>.*)$'
    fields:
      time: timestamp
  levels:
    type: aggregate
    from: entries
    group_by: [level]
    compute:
      lines: count(*)
  serious:
    type: filter
    from: entries
    where: level IN ('ERROR', 'FATAL')
  listed:
    type: select
    from: serious
    fields: [time, level, message]

sinks:
  counts:
    type: file
    from: levels
    path: ${output}
  table:
    type: file
    from: listed
    path: ${serious}
    format: csv
    escape_formulas: true
