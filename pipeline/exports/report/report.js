"use strict";
const byId = (id) => document.getElementById(id);
const DEVICES = DATA.devices.map((device, row) => ({ ...device, row }));
const EVENTS = new Map(DATA.events);
const ROWS_PER_PAGE = 40;
const worstFirst = (devices) => [...devices].sort((a, b) => b.is_silent - a.is_silent || b.trouble - a.trouble);
// Rounded down, so that 100% means that nothing is missing.
const percent = (share) => (share === null ? "" : `${(Math.floor(1000 * share + 1e-9) / 10).toFixed(1)}%`);
const quoted = (word) => (/^[\w.,:@%+=/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// Only what is looked at is unpacked, and only once.
function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}
const layerOf = remembered((index) => Uint8Array.from(atob(DATA.map.layers[index]), (c) => c.charCodeAt(0)));
const seriesOf = remembered((channel) => {
  const series = embedded(`series-of-${channel}`);
  return { ...series, lines: new Map(series.lines), marks: new Map(series.marks) };
});

const map = { page: 0, shown: [] };

function turnPage() {
  const wanted = byId("map-filter").value.toLowerCase();
  const found = DEVICES.filter((device) => device.sid.toLowerCase().includes(wanted));
  const first = map.page * ROWS_PER_PAGE;
  map.shown = (byId("map-order").value === "name" ? found : worstFirst(found)).slice(first, first + ROWS_PER_PAGE);
  byId("map-pages").hidden = found.length <= ROWS_PER_PAGE;
  byId("map-place").textContent = `${first + 1} to ${first + map.shown.length} of ${found.length}`;
  byId("map-back").disabled = first === 0;
  byId("map-on").disabled = first + ROWS_PER_PAGE >= found.length;
}

function drawMap() {
  turnPage();
  const { step, columns, states } = DATA.map;
  const layer = layerOf(byId("map-channel").selectedIndex);
  const edges = Array.from({ length: columns + 1 }, (_, i) => Math.min(DATA.range[0] + i * step, DATA.range[1]));
  const starts = edges.slice(0, -1).map(minute);
  const cells = (read) =>
    map.shown.map((device) => starts.map((start, i) => read(device, start, 2 * (device.row * columns + i))));
  const heatmap = {
    type: "heatmap",
    x: edges.map(utc),
    z: cells((device, start, at) => layer[at]),
    text: cells((device, start, at) => `${plain(device.sid)}, ${start}<br>${states[layer[at]][0]}; ${layer[at + 1]}% usable`),
    hoverinfo: "text",
    zmin: -0.5,
    zmax: states.length - 0.5,
    colorscale: states.flatMap(([, color], i) => [i, i + 1].map((edge) => [edge / states.length, color])),
    showscale: false,
    ygap: 2,
  };
  const n = map.shown.length;
  const rows = { tickvals: [...map.shown.keys()], range: [n - 0.5, -0.5], fixedrange: true, showgrid: false };
  const label = (sid) => plain(sid.length > 28 ? `${sid.slice(0, 27)}…` : sid);
  const layout = {
    ...baseLayout(Math.max(n, 1) * (n > 16 ? 16 : 26) + 62),
    xaxis: axis({ type: "date", range: DATA.range.map(utc), showgrid: false, ticks: "outside", tickcolor: LOOK.grid }),
    yaxis: axis({ ...rows, ticktext: map.shown.map((device) => label(device.sid)), ticks: "", ticklabelstandoff: 6 }),
    annotations: byId("map-channel").value ? [] : map.shown.map(completenessLabel),
    margin: { l: 64, r: 52, t: 14, b: 44 },
  };
  return Plotly.react(byId("map"), n ? [heatmap] : [], layout, { ...CONFIG, displayModeBar: false });
}

function completenessLabel(device, y) {
  const font = { size: 11, color: device.completeness < 0.9 ? LOOK.ink : "#93a0ab" };
  const place = { xref: "paper", x: 1, xanchor: "right", xshift: 50, y, showarrow: false };
  return { ...place, text: percent(device.completeness), font };
}

function drawChosenSeries() {
  const [sid, channel] = [byId("series-device").value, byId("series-channel").value];
  const series = seriesOf(channel);
  const [from, to] = DATA.range.map((ms) => `${utc(ms).slice(0, 19)}Z`);
  const [words, options] = [`${DATA.dataset} ${quoted(sid)} ${channel}`, `--from ${from} --to ${to} -o plot.html`];
  const command = `sensorlake plot ${sid.startsWith("-") ? `${options} -- ${words}` : `${words} ${options}`}`;
  byId("series").querySelector("code").textContent = command;
  return drawSeries(byId("chart"), {
    ...series,
    range: DATA.range,
    line: series.lines.get(sid),
    marks: series.marks.get(sid) ?? [],
    events: (EVENTS.get(sid) ?? []).filter((event) => (event.channel ?? channel) === channel),
  });
}

// Without a channel, the one with the most flags is shown.
function choose(sid, channel) {
  const channels = [...byId("series-channel").options].map((option) => option.value);
  const nFlags = (name) => (seriesOf(name).marks.get(sid) ?? []).reduce((sum, mark) => sum + mark.t.length, 0);
  const mostFlagged = () => channels.reduce((most, name) => (nFlags(name) > nFlags(most) ? name : most));
  byId("series-channel").value = channels.includes(channel) ? channel : mostFlagged();
  byId("series-device").value = sid;
  return drawChosenSeries();
}

function show(sid, channel) {
  if (!byId("series")) return;
  choose(sid, channel);
  byId("series").scrollIntoView({ behavior: "smooth" });
}

async function drawPositions() {
  const placed = DEVICES.filter((device) => device.lat !== null);
  const kindOf = (device) => (device.is_silent ? "silent" : device.is_failing ? "failing" : "other");
  const kinds = { other: LOOK.refined, failing: LOOK.flags[4], silent: LOOK.events.gap[1] };
  const traces = Object.entries(kinds).map(([name, color]) => {
    const devices = placed.filter((device) => kindOf(device) === name);
    return {
      name: name === "other" ? "device" : name,
      mode: placed.length <= 15 || (name !== "other" && devices.length <= 15) ? "markers+text" : "markers",
      x: devices.map((device) => device.lon),
      y: devices.map((device) => device.lat),
      customdata: devices.map((device) => device.row),
      text: devices.map((device) => plain(device.sid)),
      textposition: "top center",
      cliponaxis: false,
      hoverinfo: "text+x+y",
      marker: { color, size: placed.length > 200 && name === "other" ? 6 : 11, line: { color: "white", width: 1 } },
    };
  });
  // A degree of longitude shrinks with the cosine of the latitude.
  const scaleratio = 1 / Math.max(0.1, Math.cos((placed[0].lat * Math.PI) / 180));
  const layout = {
    ...baseLayout(320),
    xaxis: axis({ ticksuffix: "°E" }),
    yaxis: axis({ ticksuffix: "°N", scaleanchor: "x", scaleratio }),
  };
  const drawn = await Plotly.react(byId("positions"), traces, layout, CONFIG);
  drawn.on("plotly_click", (click) => show(DEVICES[click.points[0].customdata].sid));
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

async function startMap() {
  const redraw = (page) => ((map.page = page), drawMap());
  if (DEVICES.length > ROWS_PER_PAGE) byId("map-order").value = "trouble";
  byId("map-back").onclick = () => redraw(map.page - 1);
  byId("map-on").onclick = () => redraw(map.page + 1);
  byId("map-filter").oninput = byId("map-order").onchange = () => redraw(0);
  byId("map-channel").onchange = drawMap;
  (await drawMap()).on("plotly_click", (click) => show(map.shown[click.points[0].y].sid, byId("map-channel").value));
}

function startSeries() {
  byId("series-device").append(...DEVICES.map((device) => new Option(device.sid, device.sid)));
  byId("series-device").onchange = byId("series-channel").onchange = drawChosenSeries;
  const first = DATA.first ?? worstFirst(DEVICES)[0];
  return first && choose(first.sid, first.channel);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-sid]")) show(target.dataset.sid, target.dataset.channel);
});
document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-filter]")) return;
  for (const row of target.closest("section").querySelectorAll("tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});
Promise.all([byId("map") && startMap(), byId("series") && startSeries(), byId("positions") && drawPositions()]).then(
  () => (document.body.dataset.ready = "true"),
);
