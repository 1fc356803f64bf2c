# The readings that are more than a tenth away from their device's moving average.
#   orientstream generate sensors --count 100000 | orientstream run spike-detection.yaml
version: 1
name: spike-detection

params:
  input: "-"
  output: "-"
  threshold: 0.1

spouts:
  readings:
    type: file
    path: ${input}
    format: json
    fields:
      device: int64
      time: timestamp
      value: float64
    event_time:
      field: time
      max_delay: 1s

bolts:
  averaged:
    type: over
    from: readings
    group_by: [device]
    order_by: time
    rows: 59
    compute:
      average: avg(value)
      readings: count(value)
  spikes:
    type: filter
    from: averaged
    # An average of only a few readings is itself moved by a spike.
    where: readings >= 10 AND abs(value - average) > ${threshold} * abs(average)

sinks:
  out:
    type: file
    from: spikes
    path: ${output}
    format: json
