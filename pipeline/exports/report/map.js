// The map of devices by time.
import { axis, baseLayout, byId, LOOK, notice, plain, spelled, tooltip, utc } from "../charts/page.js";
import { TimeChart } from "../charts/zoom.js";
import { showSeries } from "./chosen.js";
import { best, cellOf, channelOf, DATA, DEVICES, field, nFlags, startOf, worstFirst } from "./network.js";

/** @import { Figure, Span } from "../charts/shapes" */
/** @import { Device } from "./shapes" */

const ROWS_PER_PAGE = 40;
// In pixels. A narrower cell may fall between two of them, and not be drawn at all.
const MIN_CELL = 3;
const LETTER = 7;
// How many cells before and after the clicked one the series shows.
const CONTEXT = 12;

/** @type {{ page: number, devices: Device[], cells: ReturnType<typeof cellOf>[][] }} */
const shown = { page: 0, devices: [], cells: [] };

function turnPage() {
  const wanted = field("map-filter").value.toLowerCase();
  const found = DEVICES.filter((device) => device.sid.toLowerCase().includes(wanted));
  const first = shown.page * ROWS_PER_PAGE;
  shown.devices = (field("map-order").value === "name" ? found : worstFirst(found)).slice(first, first + ROWS_PER_PAGE);
  byId("map-pages").hidden = found.length <= ROWS_PER_PAGE;
  byId("map-place").textContent = `${first + 1} to ${first + shown.devices.length} of ${found.length}`;
  field("map-back").disabled = first === 0;
  field("map-on").disabled = first + ROWS_PER_PAGE >= found.length;
}

/** The edges between groups of the span's columns, as many groups as fit. @param {Span} span @param {number} pixels */
function groupEdges(span, pixels) {
  const [from, to] = span.map((time) => (time - DATA.range[0]) / DATA.map.step);
  const [first, n] = [Math.floor(from), Math.ceil(to) - Math.floor(from)];
  const nGroups = Math.max(1, Math.floor(n / Math.ceil((MIN_CELL * (to - from)) / Math.max(pixels, MIN_CELL))));
  return Array.from({ length: nGroups + 1 }, (_, i) => first + Math.floor((i * n) / nGroups));
}

/** The worst cell of each group. @param {Device} device @param {number[]} edges */
function worstCells(device, edges) {
  const layer = field("map-channel").selectedIndex;
  return edges.slice(1).map((end, i) => {
    const cells = Array.from({ length: end - edges[i] }, (_, k) => cellOf(layer, device, edges[i] + k));
    return best(cells, ({ state, usable }) => [state, -usable]);
  });
}

/** @param {Device} device @param {number} y @returns {Partial<Plotly.Annotations>} */
function completenessLabel({ completeness }, y) {
  // Rounded down, so that 100% means that nothing is missing.
  const text = completeness === null ? "" : `${(Math.floor(1000 * completeness + 1e-9) / 10).toFixed(1)}%`;
  const font = { size: 11, color: (completeness ?? 0) < 0.9 ? LOOK.ink : "#93a0ab" };
  return { text, font, xref: "paper", x: 1, xanchor: "right", xshift: 48, y, showarrow: false };
}

/** Names often differ only at their ends. @param {string} name @param {number} room */
function shortened(name, room) {
  return name.length > room ? `${name.slice(0, room / 2)}…${name.slice(1 - room / 2)}` : name;
}

/** @param {Span} span @returns {Figure} */
function mapFigure(span) {
  turnPage();
  const [{ states }, { devices }, width] = [DATA.map, shown, byId("map").clientWidth];
  const names = devices.map(({ sid }) => shortened(sid, width < 600 ? 12 : 28));
  const margin = { l: LETTER * Math.max(4, ...names.map((name) => name.length)) + 12, r: 48, t: 6, b: 44 };
  const edges = groupEdges(span, width - margin.l - margin.r);
  shown.cells = devices.map((device) => worstCells(device, edges));
  const heatmap = {
    type: "heatmap",
    x: edges.map((edge) => utc(startOf(edge))),
    z: shown.cells.map((row) => row.map(({ state }) => state)),
    text: shown.cells.map((row, y) =>
      row.map(({ column, state, usable }) =>
        tooltip([devices[y].sid, spelled(startOf(column)), states[state][0], `${usable}% usable`]),
      ),
    ),
    hoverinfo: "text",
    zmin: -0.5,
    zmax: states.length - 0.5,
    colorscale: states.flatMap(([, color], i) => [i, i + 1].map((edge) => [edge / states.length, color])),
    showscale: false,
    ygap: 2,
  };
  const n = Math.max(devices.length, 1);
  const rows = { tickvals: [...devices.keys()], ticktext: names.map(plain), range: [n - 0.5, -0.5], fixedrange: true };
  const labels = field("map-channel").value ? [] : devices.map(completenessLabel);
  const layout = {
    ...baseLayout(n * (n > 16 ? 16 : 26) + 54),
    xaxis: axis({ showgrid: false, ticks: "outside", tickcolor: LOOK.grid }),
    yaxis: axis({ ...rows, showgrid: false, ticks: "outside", tickcolor: "white" }),
    annotations: devices.length ? labels : [notice("No device found", 0.5)],
    margin,
  };
  return { traces: devices.length ? [/** @type {Plotly.Data} */ (heatmap)] : [], layout };
}

/** The channel that gave a cell of all channels its colour. @param {Device} device @param {number} column */
function channelBehind(device, column) {
  const [all, ...options] = [...field("map-channel").options];
  const seen = cellOf(all.index, device, column).state;
  return best(options, ({ index, value }) => {
    const { state } = cellOf(index, device, column);
    const flags = nFlags(device.sid, value, startOf(column), startOf(column + 1));
    return [Number(state === seen), Number(channelOf(value)?.lines.has(device.sid) ?? false), state, flags];
  }).value;
}

/** @param {Plotly.PlotMouseEvent} click */
function openCell({ points: [point] }) {
  const [row, group] = /** @type {number[]} */ (/** @type {unknown} */ (point.pointIndex));
  const [device, { column }] = [shown.devices[row], shown.cells[row][group]];
  const channel = field("map-channel").value || channelBehind(device, column);
  showSeries(device.sid, channel, [startOf(column - CONTEXT), startOf(column + 1 + CONTEXT)]);
}

export async function startMap() {
  // The last cell is as wide as the others, however few of its hours have passed.
  const map = new TimeChart(byId("map"), [startOf(0), startOf(DATA.map.columns)], mapFigure, { displayModeBar: false });
  const turnTo = (/** @type {number} */ page) => {
    shown.page = page;
    map.show();
  };
  if (DEVICES.length > ROWS_PER_PAGE) field("map-order").value = "trouble";
  byId("map-back").onclick = () => turnTo(shown.page - 1);
  byId("map-on").onclick = () => turnTo(shown.page + 1);
  byId("map-filter").oninput = byId("map-order").onchange = () => turnTo(0);
  byId("map-channel").onchange = () => map.show();
  (await map.start()).on("plotly_click", openCell);
}
