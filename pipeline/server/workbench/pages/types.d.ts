// What the server answers, and what the pages share. Times are milliseconds since 1970.

type Span = [number, number];
type Query = Record<string, string | number | boolean | string[] | null | undefined>;
type Fields = Record<string, unknown>;
type Child = Node | string | null | undefined | false | Child[];
type Keys = Record<string, () => void>;

interface Session {
  project: string | null;
  datasets: string[];
  login_required: boolean;
  user: string | null;
  role: "viewer" | "editor" | "approver" | null;
  unmask: boolean;
  dagster_url: string | null;
}

interface Channel {
  name: string;
  desc: string | null;
  unit: string;
  isText: boolean;
  isRead: boolean;
  isFilled: boolean;
  isMasked: boolean;
  corrects: string | null;
  corrected: string | null;
}

interface Device {
  sid: string;
  name: string | null;
  lat: number | null;
  lon: number | null;
  status: string | null;
  first: number | null;
  newest: number | null;
  behind: boolean | null;
  neighbours: string[];
}

/** A zone without a fixed `offset` is known by its name. */
interface Zone {
  name: string;
  offset: number | null;
}

interface Overview {
  commit: number;
  committed: number | null;
  newest: number | null;
  cadence: number;
  zone: Zone;
  masked: boolean;
  channels: Channel[];
  devices: Device[];
}

/** One visit to one page. `signal` ends when it is left. */
interface Context {
  session: Session;
  dataset: string;
  overview: Overview;
  params: URLSearchParams;
  zone: Zone;
  signal: AbortSignal;
  mayEdit: boolean;
  mayApprove: boolean;
  keys: Keys;
  /** What the page does once the lake has changed. */
  refresh: () => unknown;
  /** Asks a route of the workbench about this dataset, as of the commit in view. */
  ask<T>(route: string, query?: Query, options?: { body?: Fields; signal?: AbortSignal }): Promise<T>;
}

interface Line {
  t: number[];
  y: number[];
  starts: number[];
  band?: (number | null)[];
  unit: string;
  marks: { check: string; flag: number; t: number[]; y: number[] }[];
}

interface Layer {
  name: string;
  look: "main" | "corrected" | "raw" | "filled" | "held" | "other";
  query: { sid: string; channel: string; layer?: string; delivery?: string | null };
  /** In the place of the stored line. */
  get?: (query: Query, signal: AbortSignal) => Promise<Line>;
}

type Drawn = Layer & Line & { colour: string };

interface Entry {
  kind: string;
  start: number;
  end: number;
  label: string;
  by: string | null;
  reason: string | null;
  id: string | null;
  commit: number | null;
  channel: string | null;
}

interface Scene {
  range: Span;
  lines: Drawn[];
  entries: Entry[];
  /** Levels to draw across the chart. */
  limits: { y: number; flag: number }[];
  /** Whether the axis leaves flagged readings out, and those far from the rest. */
  dropsOutliers: boolean;
}

interface Change {
  table: string;
  sid: string | null;
  window: string;
  channel: string;
  statistic: string;
  before: number | null;
  after: number | null;
}

interface Recorded {
  ids: string[];
  commit: number;
  notes: string[];
  changes: Change[];
  n_changes: number | null;
  is_partial: boolean;
  n_periods: Record<string, number>;
}

/** A request to a route of the HTTP interface, but for its signature. */
interface Act {
  route: string;
  body: Fields;
}

interface Action extends Act {
  label: string;
  reason: string;
  key: string;
  at_once: boolean;
}

interface Item {
  id: string;
  group: string;
  kind: string;
  text: string;
  command: string | null;
  sids: string[];
  channel: string | null;
  start: number | null;
  end: number | null;
  delivery: string | null;
  line: number | null;
  actions: Action[];
}
