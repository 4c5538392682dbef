"use strict";
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const LOOK = embedded("look");
const DATA = embedded("data");
const FLAG_NAMES = { 3: "suspect", 4: "fail" };
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

// Plotly reads tags in its labels, so names and reasons are escaped once more on the way in.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// As text without a zone, Plotly shows a time as it is, wherever the reader sits.
function utc(ms) {
  const whole = Math.floor(ms);
  return new Date(whole).toISOString().slice(0, -1) + String(Math.floor((ms - whole) * 1000)).padStart(3, "0");
}
const minute = (ms) => utc(ms).slice(0, 16).replace("T", " ");

function baseLayout(height) {
  return {
    height,
    margin: { l: 64, r: 12, t: 30, b: 44 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: LOOK.muted },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "closest",
    hoverlabel: { bgcolor: LOOK.ink, bordercolor: LOOK.ink, font: { color: "white" }, align: "left" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
  };
}

const axis = (more) => ({ gridcolor: LOOK.grid, zeroline: false, automargin: true, ...more });

// A line that stays open at each gap, and dots for the readings that have no neighbour.
function lineTraces(line, name, color, yaxis, width = 1.4) {
  if (!line) return [];
  const starts = new Set([...line.starts, line.y.length]);
  const joined = { x: [], y: [] };
  const alone = { x: [], y: [] };
  let ticks = 0;
  line.y.forEach((y, i) => {
    ticks += line.steps[i];
    const x = utc((ticks * line.tick) / 1000);
    const add = (points, value) => (points.x.push(x), points.y.push(value));
    if (starts.has(i) && i) add(joined, null);
    add(joined, y);
    if (starts.has(i) && starts.has(i + 1)) add(alone, y);
  });
  const shared = { name, yaxis, legendgroup: name, hovertemplate: `%{x}<br>%{y}<extra>${name}</extra>` };
  return [
    { ...joined, ...shared, mode: "lines", line: { color, width } },
    { ...alone, ...shared, mode: "markers", marker: { color, size: 4 }, showlegend: false },
  ];
}

function markTraces(mark, series) {
  const name = `${plain(mark.check)}: ${FLAG_NAMES[mark.flag]}`;
  const color = LOOK.flags[mark.flag];
  const symbol = LOOK.symbols[series.checks.indexOf(mark.check) % LOOK.symbols.length];
  const nMarks = series.marks.filter(({ check }) => check === mark.check).reduce((sum, { t }) => sum + t.length, 0);
  const shared = { x: mark.t.map(utc), name, legendgroup: name, mode: "markers" };
  const onLine = { y: mark.y, marker: { color, symbol, size: nMarks < 50 ? 9 : 6 } };
  const inLane = { y: mark.t.map(() => laneOf(mark)), yaxis: "y3", showlegend: false };
  return [
    { ...shared, ...onLine, hovertemplate: `%{x}<br>%{y}<br>${name}<extra></extra>` },
    { ...shared, ...inLane, marker: { symbol: "line-ns", size: 9, line: { color, width: 2 } }, hoverinfo: "x+name" },
  ];
}

const laneOf = (item) => (item.kind ? LOOK.events[item.kind][0] : item.check === "review" ? "reviews" : item.check);

function eventTrace(kind, events, [first, last]) {
  const color = LOOK.events[kind][1];
  const span = (event) => minute(event.start) + (event.end > event.start ? ` to ${minute(event.end)}` : "");
  const shared = {
    y: events.map(laneOf),
    yaxis: "y3",
    showlegend: false,
    hoverinfo: "text",
    hovertext: events.map((event) => `${plain(event.label)}<br>${span(event)}`),
  };
  if (kind === "state") {
    const marker = { color, symbol: "diamond", size: 10 };
    return { ...shared, x: events.map((event) => utc(event.start)), mode: "markers", marker, cliponaxis: false };
  }
  const starts = events.map((event) => Math.max(event.start, first));
  const fits = (label, length) => 6 * label.length + 8 < (0.7 * Math.min(innerWidth, 1280) * length) / (last - first);
  return {
    ...shared,
    type: "bar",
    orientation: "h",
    base: starts.map(utc),
    x: events.map((event, i) => Math.min(event.end, last) - starts[i]),
    width: 0.7,
    marker: { color, line: { color, width: 1 } },
    text: events.map((event, i) => (fits(event.label, Math.min(event.end, last) - starts[i]) ? plain(event.label) : "")),
    textposition: "inside",
    insidetextanchor: "start",
    textangle: 0,
    constraintext: "none",
    textfont: { color: "white", size: 10 },
  };
}

function shading(event, floor) {
  const color = LOOK.events[event.kind][1];
  const across = { x0: utc(event.start), x1: utc(event.end), yref: "paper", y0: floor, y1: 1, layer: "below" };
  if (event.kind === "state") return { ...across, type: "line", line: { color, width: 1, dash: "dash" } };
  return { ...across, type: "rect", fillcolor: color, opacity: 0.11, line: { width: 0 } };
}

// `series` has `range`, `line`, `unit`, `checks`, `marks` and `events`, and may have `raw` and `median`.
function drawSeries(element, series) {
  const kinds = Object.keys(LOOK.events).filter((kind) => series.events.some((event) => event.kind === kind));
  const lanes = [...new Set([...series.marks.map(laneOf), ...kinds.map((kind) => laneOf({ kind }))])];
  const heights = { lanes: lanes.length ? 22 * lanes.length + 12 : 0, refined: 300, raw: "raw" in series ? 230 : 0 };
  const total = heights.lanes + heights.refined + heights.raw;
  const [floor, ceiling] = [heights.lanes / total, 1 - heights.raw / total];
  const traces = [
    ...lineTraces(series.raw, "raw", LOOK.raw, "y2"),
    ...lineTraces(series.median, "network median", "#c3cbd3", "y", 2.5),
    ...lineTraces(series.line, "refined", LOOK.refined, "y"),
    ...series.marks.flatMap((mark) => markTraces(mark, series)),
    ...kinds.map((kind) => eventTrace(kind, series.events.filter((event) => event.kind === kind), series.range)),
  ];
  const title = (name, unit) => ({ text: plain(`${name}  ${unit}`) });
  const layout = {
    ...baseLayout(total + 74),
    showlegend: true,
    barmode: "overlay",
    xaxis: axis({ type: "date", range: series.range.map(utc), anchor: lanes.length ? "y3" : "y" }),
    yaxis: axis({ domain: [floor, ceiling], title: title("refined", series.unit), exponentformat: "none" }),
    // Beyond a few hundred, shapes slow every zoom; the lanes still show them all.
    shapes: series.events.length > 300 ? [] : series.events.map((event) => shading(event, floor)),
  };
  if (heights.raw) {
    const domain = [ceiling + 24 / total, 1];
    layout.yaxis2 = axis({ domain, title: title("raw", series.rawUnit), exponentformat: "none" });
  }
  if (lanes.length) {
    const fixed = { type: "category", categoryarray: lanes, range: [lanes.length - 0.5, -0.5], fixedrange: true };
    layout.yaxis3 = axis({ ...fixed, domain: [0, floor - 12 / total], showgrid: false, dtick: 1 });
  }
  return Plotly.react(element, traces, layout, CONFIG);
}
