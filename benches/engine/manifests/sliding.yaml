# The slide is fixed, so that any size emits about as many rows.
version: 1
name: sliding

params:
  input: "-"
  size: 4s

spouts:
  readings:
    type: file
    path: ${input}
    format: json
    fields: {device: int64, time: timestamp, value: float64}
    event_time: {field: time}

bolts:
  windows:
    type: window
    from: readings
    size: ${size}
    slide: 2s
    group_by: [device]
    compute:
      readings: count(*)
      mean: avg(value)
      highest: max(value)

sinks:
  out:
    type: count
    from: windows
