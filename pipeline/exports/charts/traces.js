// Readings, flags and events as Plotly's traces.
import { LOOK, plain, spelled, tooltip, utc } from "./page.js";

/** @import { Happening, Line, Mark, Series, Span } from "./shapes" */

/** @param {Mark} mark */
const verdictOf = (mark) => `${mark.check}: ${mark.flag === 3 ? "suspect" : "fail"}`;

/** The lane of a kind of event. @param {string} kind */
export const laneOf = (kind) => LOOK.events[kind][0];

/** @param {Line} line */
export function timesOf(line) {
  let ticks = 0;
  return line.steps.map((step) => {
    ticks += step;
    return (ticks * line.tick) / 1000;
  });
}

/**
 * A line that stays open at each gap, and dots for the readings that have no neighbour.
 * @param {Line | null | undefined} line
 * @param {{ name: string, color: string, yaxis?: string, width?: number }} look
 * @returns {Plotly.Data[]}
 */
export function lineTraces(line, { name, color, yaxis = "y", width = 1.4 }) {
  if (!line) return [];
  const times = timesOf(line).map(utc);
  const starts = new Set([...line.starts, line.y.length]);
  const x = times.flatMap((time, i) => (i && starts.has(i) ? [time, time] : time));
  const y = line.y.flatMap((value, i) => (i && starts.has(i) ? [null, value] : value));
  const alone = line.starts.filter((i) => starts.has(i + 1));
  const dots = { x: alone.map((i) => times[i]), y: alone.map((i) => line.y[i]) };
  const shared = { name, yaxis, legendgroup: name, hovertemplate: `%{x}<br>%{y}, ${name}<extra></extra>` };
  return [
    { x, y, ...shared, mode: "lines", line: { color, width } },
    { ...dots, ...shared, mode: "markers", marker: { color, size: 4 }, showlegend: false },
  ];
}

/**
 * Unseen points that only carry tooltips. Of points equally near, Plotly takes the smallest, and then the last drawn.
 * @param {{ x: number, y: number | string, lines: string[] }[]} points
 * @param {string} yaxis
 * @returns {Plotly.Data}
 */
function tooltipTrace(points, yaxis) {
  return {
    x: points.map(({ x }) => utc(x)),
    y: points.map(({ y }) => y),
    hovertext: points.map(({ lines }) => tooltip(lines)),
    hoverinfo: "text",
    yaxis,
    mode: "markers",
    marker: { size: 6, opacity: 0 },
    showlegend: false,
  };
}

/**
 * Each flag on the line and in its check's lane. A reading's tooltip has all its flags, and the review that holds.
 * @param {Series} series
 * @returns {Plotly.Data[]}
 */
export function flagTraces({ marks, checks, events }) {
  const reviews = events.filter((event) => event.kind === "review");
  /** @type {Map<number, { x: number, y: number, lines: string[] }>} */
  const readings = new Map();
  for (const mark of marks) {
    mark.t.forEach((x, i) => {
      const reading = readings.get(x) ?? { x, y: mark.y[i], lines: [spelled(x), String(mark.y[i])] };
      readings.set(x, reading);
      if (mark.check !== "review") reading.lines.push(verdictOf(mark));
    });
  }
  for (const { x, lines } of readings.values()) {
    lines.push(reviews.findLast((review) => review.start <= x && x < review.end)?.label ?? "");
  }
  /** @param {Mark} mark @returns {Plotly.Data[]} */
  const draw = (mark) => {
    const [name, color] = [plain(verdictOf(mark)), LOOK.flags[mark.flag]];
    const symbol = LOOK.symbols[checks.indexOf(mark.check) % LOOK.symbols.length];
    const nMarks = marks.filter(({ check }) => check === mark.check).reduce((sum, { t }) => sum + t.length, 0);
    /** @type {Partial<Plotly.ScatterData>} */
    const shared = { x: mark.t.map(utc), name, legendgroup: name, mode: "markers", hoverinfo: "skip" };
    const onLine = { ...shared, y: mark.y, marker: { color, symbol, size: nMarks < 50 ? 9 : 6 } };
    // A review has its bar in the lanes, and ticks would cover the name on it.
    if (mark.check === "review") return [onLine];
    const marker = { symbol: "line-ns", size: 9, line: { color, width: 2 } };
    const hovertext = mark.t.map((x) => tooltip(readings.get(x)?.lines ?? []));
    const y = mark.t.map(() => plain(mark.check));
    return [onLine, { ...shared, y, yaxis: "y3", showlegend: false, marker, hovertext, hoverinfo: "text" }];
  };
  return [...marks.flatMap(draw), tooltipTrace([...readings.values()], "y")];
}

/**
 * The events of one kind in their lane, cut to the span so that their labels stay in view.
 * @param {string} kind
 * @param {Happening[]} events
 * @param {Span} span
 * @param {number} pixels The span's width, at least.
 * @returns {Plotly.Data[]}
 */
export function eventTraces(kind, events, [first, last], pixels) {
  const color = LOOK.events[kind][1];
  const bars = events.map(({ start, end, label }) => {
    const [left, right] = [Math.max(start, first), Math.min(end, last)];
    const lines = [label, spelled(start), end > start ? `to ${spelled(end)}` : ""];
    const room = Math.floor(((pixels * (right - left)) / (last - first) - 12) / 6);
    const text = label.length <= room ? label : room >= 16 ? `${label.slice(0, room - 1)}…` : "";
    return { left, right, x: (left + right) / 2, y: laneOf(kind), lines, text };
  });
  // A bar may be too thin to point at, but its middle never is.
  const middles = tooltipTrace(bars, "y3");
  if (kind === "state") {
    return [
      /** @type {Plotly.Data} */ ({ ...middles, marker: { color, symbol: "diamond", size: 10 }, cliponaxis: false }),
    ];
  }
  const drawn = {
    type: "bar",
    orientation: "h",
    base: bars.map(({ left }) => utc(left)),
    x: bars.map(({ left, right }) => right - left),
    y: bars.map(({ y }) => y),
    yaxis: "y3",
    width: 0.7,
    showlegend: false,
    marker: { color, line: { color, width: 1 } },
    hoverinfo: "text",
    hovertext: bars.map(({ lines }) => tooltip(lines)),
    text: bars.map(({ text }) => plain(text)),
    textposition: "inside",
    insidetextanchor: "start",
    textangle: 0,
    constraintext: "none",
    textfont: { color: "white", size: 10 },
  };
  return [/** @type {Plotly.Data} */ (drawn), middles];
}
