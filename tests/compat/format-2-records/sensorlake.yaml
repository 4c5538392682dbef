project: test
lake: lake
datasets:
  weather:
    start: '2026-03-01T00:00:00Z'
    cadence: 30m
    sources:
    - path: inbox/*.csv
      timezone: UTC
      sid: &id001
        column: sid
      settle: 0s
    channels:
      temp:
        unit: degC
        was:
        - t
        from: t
        fill:
          up_to: 1h
      temp_corrected:
        corrects: temp
    snap: 2m
    grace: 0s
  stream:
    start: '2026-03-01T00:00:00Z'
    end: '2026-03-02T00:00:00Z'
    cadence: 30m
    channels:
      water:
        unit: degC
      above:
        unit: K
        derive:
          expression: water - air
          borrow:
            air:
              dataset: weather
              sid: a
              channel: temp
              tolerance: 5m
          by: tester
          reason: a test
    sources:
    - path: inbox/stream.txt
      timezone: UTC
      sid: *id001
      settle: 0s
  fast:
    start: '2026-03-01T00:00:00Z'
    end: '2026-03-02T00:00:00Z'
    cadence: 1s
    channels:
      level:
        unit: m
    sources:
    - path: inbox/fast.csv.gz
      timezone: UTC
      sid: *id001
      settle: 0s
