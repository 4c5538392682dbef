project: test
lake: lake
datasets:
  weather:
    start: 2026-03-01T22:00:00Z
    cadence: 10m
    sources: [{path: inbox/*.csv}]
    channels:
      temp: {unit: degC}
      rain: {unit: mm, kind: counter}
      wind: {unit: degree, kind: direction}
      cutoff: {unit: m}
