# The average speed on each road over the last five minutes, every minute.
#   orientstream generate roads --out roads.geojson
#   orientstream generate traffic --count 100000 | orientstream run traffic.yaml --set roads=roads.geojson
version: 1
name: traffic

params:
  input: "-"
  roads: roads.geojson
  output: "-"

spouts:
  points:
    type: file
    path: ${input}
    format: json
    fields:
      vehicle: string
      time: timestamp
      latitude: float64
      longitude: float64
    event_time:
      field: time
      max_delay: 10s

bolts:
  matched:
    type: map_match
    from: points
    roads: ${roads}
  measured:
    type: filter
    from: matched
    where: speed IS NOT NULL
  speeds:
    type: window
    from: measured
    size: 5m
    slide: 1m
    group_by: [road]
    compute:
      km_per_hour: avg(speed)
      points: count(*)

sinks:
  out:
    type: file
    from: speeds
    path: ${output}
    format: json
