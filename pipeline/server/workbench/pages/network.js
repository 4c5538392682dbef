// The page of the whole network: completeness by device and time, positions, and each device's history.

import { button, choice, debounced, empty, field, fill, filler, h, svg, table } from "./parts/dom.js";
import { api, ask, go, link, remember, spelled } from "./parts/http.js";
import { extent, lately, ranger } from "./parts/pickers.js";
import { sheet } from "./parts/sheet.js";
import { asQuery, clock, period, spanIn, ticks } from "./parts/time.js";

/**
 * @typedef {{sid: string, completeness: number | null, runs: number[][]}} Row
 * @typedef {{start: number, step: number, columns: number, states: string[][], devices: Row[]}} Coverage
 */

/** @param {Context} context */
export function network(context) {
  const { overview, params } = context;
  const [channel, map, places] = [params.get("channel") ?? "", h("div"), h("div")];
  let range = spanIn(params) ?? lately(overview);
  const load = filler(map, context.signal, async (signal) => {
    /** @type {Coverage} */
    const coverage = await context.ask("coverage", { channel, ...asQuery(range) }, { signal });
    fill(places, positions(context, coverage));
    return coverage.devices.length
      ? strips(context, coverage, channel, map.clientWidth)
      : empty("Nothing in this range", "No hour of it has closed with a device expected.");
  });
  const soon = debounced(() => {
    if (context.signal.aborted) return;
    remember(asQuery(range));
    load();
  }, 200);
  const controls = ranger(
    context,
    range,
    () => extent(overview),
    (moved) => {
      range = moved;
      map.ariaBusy = "true";
      soon();
    },
  );
  const channels = choice([["", "All channels"], ...overview.channels.map(({ name }) => name)], channel, (channel) =>
    go({ channel }),
  );
  Object.assign(context, { keys: controls.keys, refresh: load });
  load();
  if (params.get("device")) history(context, String(params.get("device")));
  return [
    h("div", { class: "bar" }, field("Channel", channels, "channel")),
    h(
      "div",
      { class: "beside" },
      h("section", { class: "card" }, h("h2", {}, "Completeness"), controls.element, map),
      h("section", { class: "card" }, h("h2", {}, "Positions"), places),
    ),
  ];
}

/** @param {number | null} share */
const percent = (share) => (share == null ? "" : `${Math.floor(share * 1000) / 10}%`);

/** A strip for each device. Trouble is drawn last, and never thinner than a line. @param {Context} context @param {Coverage} coverage @param {string} channel @param {number} width */
function strips(context, { start, step, columns, states, devices }, channel, width) {
  const readout = h("p", { class: "readout" }, "Click a strip for its chart, or a name for the device's history.");
  /** @type {Span} */
  const range = [start, start + columns * step];
  const rows = devices.map(({ sid, completeness, runs }) => {
    const paths = states.map(([, colour], code) => {
      const d = runs.flatMap(([state, column, n]) => (state === code ? [`M${column} 0h${n}v1h${-n}z`] : [])).join("");
      return d && svg("path", { d, fill: colour, stroke: code > 2 ? colour : "none" });
    });
    const strip = h(
      "a",
      {
        class: "strip",
        href: link("series", { sid, channel, ...asQuery(range) }),
        "aria-label": `The chart of ${sid}`,
      },
      svg("svg", { viewBox: `0 0 ${columns} 1`, preserveAspectRatio: "none" }, paths),
    );
    strip.onpointermove = strip.onpointerdown = (event) => {
      const box = strip.getBoundingClientRect();
      const [at, slack] = [
        (event.clientX - box.left) / box.width,
        (event.pointerType === "touch" ? 8 : 1.5) / box.width,
      ].map((share) => share * columns);
      const [state, column, n] = runs
        .filter(([, first, n]) => first - slack <= at && at <= first + n + slack)
        .toSorted((a, b) => b[0] - a[0])[0] ?? [0, Math.floor(at), 1];
      const [from, to, margin] = [start + column * step, start + (column + n) * step, Math.max(n, 12) * step];
      fill(readout, h("b", {}, sid), ` · ${period([from, to], context.zone)} · ${states[state][0]}`);
      strip.href = link("series", { sid, channel, ...asQuery(state > 1 ? [from - margin, to + margin] : range) });
    };
    return [
      button(sid, () => history(context, sid), { class: "link", title: sid }),
      strip,
      h("span", { class: "share" }, percent(completeness)),
    ];
  });
  const labels = ticks(range, Math.max(3, (width - 170) / 90), context.zone).map(({ t, label }) =>
    h("span", { style: `left:${(100 * (t - start)) / (range[1] - start)}%` }, label.replace("<br>", "\n")),
  );
  const used = new Set(devices.flatMap(({ runs }) => runs.map(([state]) => state)));
  const legend = states.map(
    ([name, colour], code) =>
      used.has(code) && h("span", {}, h("i", { class: "swatch", style: `background:${colour}` }), name),
  );
  return [
    readout,
    h("div", { class: "strips" }, h("span"), h("div", { class: "axis" }, labels), h("span"), rows),
    h("div", { class: "legend" }, legend),
  ];
}

/** A plan without a map under it, as that would take the network. @param {Context} context @param {Coverage} coverage */
function positions(context, coverage) {
  const placed = context.overview.devices.flatMap(({ sid, lat, lon }) =>
    lat == null || lon == null ? [] : [{ sid, lat, lon }],
  );
  if (!placed.length)
    return h(
      "p",
      { class: "note" },
      context.overview.masked ? "None is on record, or they are masked." : "None is on record. ",
      h("code", {}, "sensorlake device import"),
      " takes a list of stations.",
    );
  const squeeze = Math.cos((placed[0].lat * Math.PI) / 180);
  const [xs, ys] = [
    placed.map(({ lon }) => (((lon - placed[0].lon + 540) % 360) - 180) * squeeze),
    placed.map(({ lat }) => -lat),
  ];
  const [[left, right], [top, bottom]] = [xs, ys].map((each) => [Math.min(...each), Math.max(...each)]);
  const scale = 260 / (Math.max(right - left, bottom - top) || 0.01);
  const height = Math.max(120, (bottom - top) * scale + 60);
  const dots = placed.map(({ sid }, at) => {
    const share = coverage.devices.find((device) => device.sid === sid)?.completeness ?? null;
    const [cx, cy] = [
      150 + (xs[at] - (left + right) / 2) * scale,
      (height - 20) / 2 + (ys[at] - (top + bottom) / 2) * scale,
    ];
    const dot = svg(
      "circle",
      { cx, cy, r: 5, class: share == null ? "" : share >= 0.9 ? "good" : "poor" },
      svg("title", {}, `${sid} ${percent(share)}`),
    );
    dot.addEventListener("click", () => history(context, sid));
    return dot;
  });
  const km = 10 ** Math.floor(Math.log10((130 / scale) * 111.2));
  const rule = [
    svg("path", { d: `M20 ${height - 8}h${(km / 111.2) * scale}` }),
    svg("text", { x: 20, y: height - 13 }, km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`),
  ];
  const key = [
    ["good", "90% complete or more"],
    ["poor", "less"],
  ].map(([kind, text]) => h("span", {}, h("i", { class: kind }, "●"), text));
  return [
    svg(
      "svg",
      {
        class: "plan",
        viewBox: `0 0 300 ${height}`,
        role: "img",
        "aria-label": "Where the devices stand, with north at the top",
      },
      dots,
      rule,
    ),
    h("div", { class: "legend" }, key),
  ];
}

/** @param {Context} context @param {string} sid */
function history({ dataset, overview, params, zone, signal: visit }, sid) {
  const [device, body] = [overview.devices.find((each) => each.sid === sid), h("div")];
  const facts = [
    device?.name,
    device?.first != null && `First hour ${clock(device.first, zone)}`,
    device?.newest != null && `newest reading ${clock(device.newest, zone)}`,
  ];
  const { signal } = sheet(
    sid,
    h("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
    h("p", {}, h("a", { class: "button", href: link("series", { sid }) }, "Open in Series")),
    body,
  );
  remember({ device: sid });
  signal.addEventListener("abort", () => visit.aborted || remember({ device: null }));
  filler(body, signal, async () => {
    /** @type {Record<string, string | null>[]} */
    const events = await ask(
      api(dataset, `tables/device_events${spelled({ sid, as_of: params.get("as_of"), unmask: params.get("unmask") })}`),
      { signal },
    );
    const rows = events.map(({ sid, at, event_id, action, voided_by, recorded_ts, by, reason, ...told }) => {
      const said = Object.entries(told).flatMap(([name, value]) =>
        value == null ? [] : [`${name.replaceAll("_", " ")} ${value}`],
      );
      const what = h(voided_by ? "s" : "span", {}, action === "set" ? said.join(", ") : [action, ...said].join(", "));
      return [
        h("span", { class: "move" }, at && clock(Date.parse(at), zone)),
        [what, h("small", {}, `${by}: ${reason} (${event_id})`)],
      ];
    });
    return rows.length
      ? table(["From", "What"], rows)
      : h("p", { class: "note" }, "Nothing is on record of this device but its readings.");
  })();
}
