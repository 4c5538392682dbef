// What charts/page.py puts into a page. Times are milliseconds since 1970, unless a `tick` says otherwise.

export type Span = [number, number];

export interface Look {
  events: Record<string, [lane: string, colour: string]>;
  flags: Record<number, string>;
  symbols: string[];
  ink: string;
  muted: string;
  grid: string;
  raw: string;
  refined: string;
}

export interface Line {
  y: number[];
  steps: number[];
  starts: number[];
  tick: number;
}

export interface Mark {
  check: string;
  flag: number;
  t: number[];
  y: number[];
}

export interface Happening {
  kind: string;
  channel: string | null;
  start: number;
  end: number;
  label: string;
}

export interface Series {
  line?: Line | null;
  unit: string;
  raw?: Line | null;
  rawUnit?: string;
  median?: Line | null;
  checks: string[];
  marks: Mark[];
  events: Happening[];
}

export interface Figure {
  traces: Plotly.Data[];
  layout: Partial<Plotly.Layout>;
}
