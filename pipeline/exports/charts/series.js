import { axis, baseLayout, LOOK, notice, plain, utc } from "./page.js";
import { eventTraces, flagTraces, laneOf, lineTraces, timesOf } from "./traces.js";

/** @import { Figure, Happening, Line, Series, Span } from "./shapes" */

// Beyond a few hundred, shapes slow every zoom; the lanes still show them all.
const MAX_SHADED = 300;

/** @param {Happening} event @param {number} floor @returns {Partial<Plotly.Shape>} */
function shading(event, floor) {
  const color = LOOK.events[event.kind][1];
  /** @type {Partial<Plotly.Shape>} */
  const across = { x0: utc(event.start), x1: utc(event.end), yref: "paper", y0: floor, y1: 1, layer: "below" };
  if (event.kind === "state") return { ...across, type: "line", line: { color, width: 1, dash: "dash" } };
  return { ...across, type: "rect", fillcolor: color, opacity: 0.11, line: { width: 0 } };
}

/**
 * The values within a span. If it lies between two readings that are joined, those two.
 * @param {Line | null | undefined} line
 * @param {Span} span
 */
function valuesWithin(line, [first, last]) {
  if (!line) return [];
  const times = timesOf(line);
  const [from, to] = [times.findLastIndex((t) => t < first) + 1, times.findLastIndex((t) => t <= last) + 1];
  if (from < to) return line.y.slice(from, to);
  return from < times.length && !line.starts.includes(from) ? line.y.slice(from - 1, from + 1) : [];
}

/** An axis that just holds the values. @param {string} title @param {Span} domain @param {number[]} values */
function valueAxis(title, domain, values) {
  const shared = axis({ domain, title: { text: plain(title), standoff: 8 }, exponentformat: "none" });
  if (!values.length) return { ...shared, range: [0, 1], showticklabels: false, showgrid: false };
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const margin = 0.06 * (high - low) || 0.05 * Math.abs(high) || 1;
  return { ...shared, range: [low - margin, high + margin] };
}

/**
 * Raw above refined, and a lane for each check that raised a flag and for each kind of event.
 * @param {Series} series
 * @param {HTMLElement} element
 * @returns {(span: Span) => Figure}
 */
export function seriesFigure(series, element) {
  const kinds = Object.keys(LOOK.events).filter((kind) => series.events.some((event) => event.kind === kind));
  const flagged = series.marks.filter(({ check }) => check !== "review").map(({ check }) => plain(check));
  const lanes = [...new Set([...flagged, ...kinds.map(laneOf)])];
  const heights = { lanes: lanes.length ? 22 * lanes.length + 12 : 0, refined: 300, raw: "raw" in series ? 230 : 0 };
  const total = heights.lanes + heights.refined + heights.raw;
  const [floor, ceiling] = [heights.lanes / total, 1 - heights.raw / total];
  const readings = [
    ...lineTraces(series.raw, { name: "raw", color: LOOK.raw, yaxis: "y2" }),
    ...lineTraces(series.median, { name: "network median", color: "#c3cbd3", width: 2.5 }),
    ...lineTraces(series.line, { name: "refined", color: LOOK.refined }),
    ...flagTraces(series),
    // Plotly draws no panel that has no trace.
    ...(heights.raw ? [{ x: [], y: [], yaxis: "y2", showlegend: false }] : []),
  ];

  return (span) => {
    const [first, last] = span;
    const events = series.events.filter(({ start, end }) => start <= last && (end > first || start === first));
    const marked = series.marks.flatMap(({ t, y }) => y.filter((_, i) => first <= t[i] && t[i] <= last));
    const [raw, refined, median] = [series.raw, series.line, series.median].map((line) => valuesWithin(line, span));
    const annotations = refined.length ? [] : [notice("No refined values in this range", (floor + ceiling) / 2)];
    // On a phone, each entry of the legend may take a line.
    const legendHeight = element.clientWidth < 600 ? 20 * series.marks.length : 0;
    /** @type {Partial<Plotly.Layout>} */
    const layout = {
      ...baseLayout(total + legendHeight + 74),
      showlegend: true,
      barmode: "overlay",
      xaxis: axis({ anchor: lanes.length ? "y3" : "y" }),
      yaxis: valueAxis(`refined  ${series.unit}`, [floor, ceiling], [...refined, ...median, ...marked]),
      shapes: events.length > MAX_SHADED ? [] : events.map((event) => shading(event, floor)),
      annotations,
    };
    if (heights.raw) {
      layout.yaxis2 = valueAxis(`raw  ${series.rawUnit}`, [ceiling + 24 / total, 1], raw);
      if (!raw.length) annotations.push(notice("No raw values in this range", (ceiling + 1) / 2));
    }
    if (lanes.length) {
      const rows = { categoryarray: lanes, range: [lanes.length - 0.5, -0.5], fixedrange: true, showgrid: false };
      layout.yaxis3 = axis({ ...rows, type: "category", domain: [0, floor - 12 / total], dtick: 1 });
    }
    const ofKind = (/** @type {string} */ kind) => events.filter((event) => event.kind === kind);
    const bars = kinds.flatMap((kind) => eventTraces(kind, ofKind(kind), span, element.clientWidth - 100));
    return { traces: [...readings, ...bars], layout };
  };
}
