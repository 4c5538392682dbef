// What plotly draws of a scene. No user's text goes in there, as plotly reads tags in it.

import { ticks } from "./time.js";

const [SUSPECT, FAILED, ACCEPTED] = ["#f0a91e", "#d6382f", "#2e9e6b"];
/** How a flagged reading is drawn: its colour and its symbol. */
const MARKS = {
  suspect: [SUSPECT, "circle"],
  failed: [FAILED, "diamond"],
  accepted: [ACCEPTED, "circle-open"],
  rejected: ["#59646f", "x-thin-open"],
};
/** By kind of entry: its lane and its colour. */
export const LANES = /** @type {Record<string, string[]>} */ ({
  gap: ["gap", "#2c3845"],
  amended: ["late", "#2f7de1"],
  held: ["late", "#b58ae8"],
  accepted: ["review", ACCEPTED],
  rejected: ["review", FAILED],
  correction: ["correct", "#2f7de1"],
  visit: ["visit", "#c2621a"],
  state: ["state", "#0f97a8"],
  approved: ["approval", "#13715f"],
  outdated: ["approval", SUSPECT],
});
const [LANE, GRID, MUTED] = [16, "#e9edf0", "#5f6c79"];

/**
 * Where things lie, in pixels: the plot's edges, the lanes under it, and by unit the range of its axis.
 * @param {Scene} scene @param {number} width @param {number} height
 */
export function frameOf(scene, width, height) {
  const shown = new Set(scene.entries.map((entry) => LANES[entry.kind][0]));
  const lanes = [...new Set(Object.values(LANES).map(([lane]) => lane))].filter((lane) => shown.has(lane));
  const units = [...new Set(scene.lines.map((line) => line.unit))];
  const ranges = units.map((unit) => heightOf(scene, unit));
  const [left, right] = [roomFor(ranges[0] ?? [0, 1]), width - (ranges[1] ? roomFor(ranges[1]) : 12)];
  const [top, floor] = [8, height - 38];
  const bottom = floor - lanes.length * LANE - 4;
  const [start, end] = scene.range;
  return {
    ...{ left, right, top, bottom, floor, lanes, units, ranges },
    /** @param {number} t */
    x: (t) => left + ((t - start) / (end - start)) * (right - left),
    /** @param {number} x */
    t: (x) => start + ((x - left) / (right - left)) * (end - start),
    /** @param {number} value @param {string} unit */
    y(value, unit) {
      const [low, high] = ranges[units.indexOf(unit)];
      return bottom - ((value - low) / (high - low)) * (bottom - top);
    },
    /** @param {number} y */
    lane: (y) => lanes[Math.floor((y - bottom - 4) / LANE)],
  };
}

/** The width of an axis' labels. Those of a counter would lose their first digits in the usual one. @param {Span} range */
function roomFor([low, high]) {
  const decimals = Math.min(20, Math.max(0, -Math.floor(Math.log10((high - low) / 10))));
  return Math.max(64, ...[low, high].map((value) => 7 * value.toFixed(decimals).length + 8));
}

/** The axis follows what is in view. @param {Scene} scene @param {string} unit @returns {Span} */
function heightOf({ lines, range: [start, end], dropsOutliers }, unit) {
  const flagged = new Set(dropsOutliers ? lines[0].marks.flatMap((marks) => marks.t) : []);
  const shown = lines.flatMap(({ t, y, band, unit: own }) =>
    y.flatMap((value, at) => {
      if (own !== unit || t[at] < start || t[at] > end || flagged.has(t[at])) return [];
      return band?.[at] ? [value - band[at], value + band[at]] : [value];
    }),
  );
  let values = Float64Array.from(shown).sort();
  if (dropsOutliers) {
    const [lower, upper] = [0.05, 0.95].map((share) => values[Math.floor(share * values.length)]);
    values = values.filter((value) => Math.abs(value - (lower + upper) / 2) <= 2 * (upper - lower));
  }
  const [low, high] = [values[0], values[values.length - 1]];
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.02 || 1;
  return low <= high ? [low - margin, high + margin] : [0, 1];
}

/** A line's unbroken pieces, each as its indices. @param {Line} line */
function pieces({ t, starts }) {
  return starts.map((first, at) => Array.from({ length: (starts[at + 1] ?? t.length) - first }, (_, n) => first + n));
}

/** @param {Drawn} line @param {string} yaxis @param {boolean} isSparse @returns {Partial<Plotly.PlotData>[]} */
function traces(line, yaxis, isSparse) {
  const { t, y, band, look, colour } = line;
  const each = pieces(line);
  const order = each.flatMap((piece) => [...piece, null]);
  const dots = isSparse && look !== "other" ? each.flat() : each.filter((piece) => piece.length === 1).flat();
  const width = { main: 1.5, corrected: 1.5, held: 2, filled: 1.5, raw: 1.2, other: 1 }[look];
  const around = each.flatMap((piece) => [
    ...piece.map((at) => [at, 1]),
    ...piece.toReversed().map((at) => [at, -1]),
    null,
  ]);
  /** @type {Partial<Plotly.PlotData>} */
  const shade = {
    x: band && around.map((at) => at && t[at[0]]),
    y: band && around.map((at) => at && y[at[0]] + at[1] * (band[at[0]] ?? 0)),
    ...{ yaxis, mode: "none", fill: "toself", fillcolor: `${colour}26` },
  };
  return [
    ...(band ? [shade] : []),
    {
      x: order.map((at) => (at == null ? at : t[at])),
      y: order.map((at) => (at == null ? at : y[at])),
      ...{ yaxis, mode: "lines", line: { color: colour, width, dash: band ? "dot" : "solid" } },
    },
    {
      x: dots.map((at) => t[at]),
      y: dots.map((at) => y[at]),
      yaxis,
      mode: "markers",
      marker: { color: colour, size: 4 },
    },
  ];
}

/**
 * The flagged readings of the first line, by how they are drawn. A person's word stands over a check's.
 * @param {Scene} scene
 */
export function flagged({ lines: [line], entries }) {
  const reviews = entries.filter(({ kind, channel }) => kind in MARKS && channel === line.query.channel);
  const marks = (line?.marks ?? []).flatMap(({ check, flag, t, y }) =>
    t.map((time, at) => {
      const said =
        check === "review" ? "rejected" : reviews.find(({ start, end }) => start <= time && time < end)?.kind;
      return { kind: said ?? (flag === 4 ? "failed" : "suspect"), check: said ? "" : check, t: time, y: y[at] };
    }),
  );
  return Object.entries(MARKS).flatMap(([kind, [colour, symbol]]) => {
    const own = marks.filter((mark) => mark.kind === kind);
    const checks = [...new Set(own.map(({ check }) => check))].join(", ");
    const name = checks ? `${kind}: ${checks}` : kind;
    return own.length ? [{ name, colour, symbol, x: own.map(({ t }) => t), y: own.map(({ y }) => y) }] : [];
  });
}

/** @param {Entry[]} entries @param {string[]} lanes @returns {Partial<Plotly.PlotData>[]} */
function laned(entries, lanes) {
  return Object.entries(LANES).flatMap(([kind, [lane, color]]) => {
    const x = entries.flatMap((entry) => (entry.kind === kind ? [entry.start, entry.end, null] : []));
    const marker = { color, symbol: "line-ns-open", size: 7, line: { width: 2 } };
    const y = x.map(() => lanes.indexOf(lane));
    return x.length ? [{ x, y, yaxis: "y9", mode: "lines+markers", line: { color, width: 7 }, marker }] : [];
  });
}

/** @param {Scene} scene @param {ReturnType<typeof frameOf>} frame @param {Span} size @param {Zone} zone */
export function figure(scene, frame, [width, height], zone) {
  const { left, right, top, bottom, floor, lanes, units, ranges } = frame;
  const [start, end] = scene.range;
  const marked = ticks(scene.range, Math.max(4.5, (right - left) / 85), zone);
  const share = (floor - bottom) / (floor - top);
  const axes = ranges.slice(0, 8).map((range, at) => {
    const placed = at
      ? { overlaying: "y", side: "right", tickmode: "auto", showgrid: false }
      : { domain: [share, 1], gridcolor: GRID };
    const visible = at < 2 && scene.lines.some((line) => line.unit === units[at] && line.t.length);
    return [
      `yaxis${at ? at + 1 : ""}`,
      { range, visible, zeroline: false, exponentformat: "none", ticklabelstandoff: 5, ...placed },
    ];
  });
  const isSparse = (scene.lines[0]?.t.filter((t) => t >= start && t <= end).length ?? 0) < (right - left) / 7;
  /** @type {Partial<Plotly.PlotData>[]} */
  const data = [
    ...scene.lines
      .toSorted((a, b) => depth(a) - depth(b))
      .flatMap((line) => traces(line, axisOf(units, line), isSparse)),
    ...flagged(scene).map(({ x, y, colour, symbol }) => ({
      ...{ x, y, mode: /** @type {const} */ ("markers") },
      marker: { color: colour, symbol, size: 7, line: { width: symbol.endsWith("open") ? 1.3 : 0 } },
    })),
    ...laned(scene.entries, lanes),
  ];
  /** @type {Partial<Plotly.Layout>} */
  const layout = {
    ...{ width, height, showlegend: false, paper_bgcolor: "#fff0", plot_bgcolor: "#fff0" },
    margin: { l: left, r: width - right, t: top, b: height - floor, autoexpand: false },
    font: { size: 11, color: MUTED, family: getComputedStyle(document.body).fontFamily },
    xaxis: {
      ...{
        type: "linear",
        range: [start, end],
        anchor: "free",
        position: 0,
        zeroline: false,
        gridcolor: GRID,
        tickangle: 0,
      },
      ...{ tickvals: marked.map(({ t }) => t), ticktext: marked.map(({ label }) => label) },
    },
    ...Object.fromEntries(axes),
    yaxis9: {
      ...{ domain: [0, (lanes.length * LANE || 1) / (floor - top)], range: [lanes.length - 0.5, -0.5] },
      ...{ tickvals: [...lanes.keys()], ticktext: lanes, ticklabelstandoff: 5, showgrid: false, zeroline: false },
    },
    shapes: scene.limits.map(({ y, flag }) => ({
      ...{ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y },
      line: { color: flag === 4 ? FAILED : SUSPECT, width: 1, dash: "dash" },
    })),
  };
  return { data, layout };
}

/** @param {string[]} units @param {Line} line */
const axisOf = (units, { unit }) => (units[0] === unit ? "y" : `y${Math.min(8, units.indexOf(unit) + 1)}`);

/** @param {Layer} layer */
const depth = ({ look }) => ["other", "raw", "filled", "corrected", "main", "held"].indexOf(look);
