# traffic.yaml for GeoLife's tracks:
#   --set 'input=Data/*/Trajectory/*.plt' --set roads=beijing.geojson
version: 1
name: traffic-geolife

params:
  input: Data/*/Trajectory/*.plt
  roads: roads.geojson
  output: "-"
  # Files are read one after another but cover the same years, so every point waits for the last file.
  max_delay: 3650d

spouts:
  points:
    type: file
    path: ${input}
    format: plt
    event_time:
      field: time
      max_delay: ${max_delay}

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
