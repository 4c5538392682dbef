// What report/page.py puts into the report.

import type { Happening, Line, Mark, Span } from "../charts/shapes";

export interface Device {
  sid: string;
  row: number;
  completeness: number | null;
  trouble: number;
  lat: number | null;
  lon: number | null;
  is_silent: boolean;
  is_failing: boolean;
}

export interface Report {
  dataset: string;
  /** What a command needs at its end to read the same commit. */
  as_of: string;
  range: Span;
  devices: Omit<Device, "row">[];
  map: { step: number; columns: number; layers: string[]; states: [label: string, colour: string][] };
  events: [string, Happening[]][];
  first: { sid: string; channel: string | null } | null;
}

export interface Channel {
  unit: string;
  checks: string[];
  median: Line | null;
  lines: Map<string, Line>;
  marks: Map<string, Mark[]>;
}
