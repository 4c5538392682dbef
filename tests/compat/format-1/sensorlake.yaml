project: test
lake: lake
datasets:
  weather:
    start: '2026-03-01T00:00:00Z'
    cadence: 30m
    sources:
    - path: inbox/**/*
      timezone: UTC
      sid:
        column: sid
      settle: 0s
    channels:
      temp:
        unit: degC
        checks:
          range:
            fail:
            - -40
            - 50
    lateness_horizon: 6h
    retention:
      lake_raw: 2d
    grace: 0s
