// The page on which data is chosen and downloaded.

import {
  button,
  choice,
  counted,
  debounced,
  empty,
  field,
  fill,
  filler,
  h,
  number,
  prose,
  table,
  tick,
} from "./parts/dom.js";
import { api, here, reach, remember, spelled } from "./parts/http.js";
import { extent, lately, ranger } from "./parts/pickers.js";
import { asQuery, DAY, iso, spanIn } from "./parts/time.js";

/** What can be had: its label, its route and that route's own query. @type {Record<string, [string, string, Query]>} */
const KINDS = {
  refined: ["Readings, with their flags", "tables/refined", {}],
  raw: ["Readings, as they were sent", "tables/raw", {}],
  filled: ["Readings, with estimates in the gaps", "tables/filled", {}],
  hourly: ["Hourly", "tables/hourly", {}],
  daily: ["Daily", "tables/daily", {}],
  monthly: ["Monthly", "resample", { every: "1mo" }],
  yearly: ["Yearly", "resample", { every: "1y" }],
};
const SHAPES = [
  ["", "All"],
  ["mean", "One per device: readings or means"],
  ["sum", "One per device: readings or sums"],
];
const N_ROWS = 8;

/** @param {Context} context */
export function data(context) {
  const { overview, params, dataset, zone } = context;
  const [sample, address] = [h("div", { class: "sample" }), h("code")];
  const download = h("a", { class: "button primary", download: "" }, "Download");
  let range = spanIn(params) ?? lately(overview);

  /** The request for what the address has chosen. @param {Query} more */
  function url(more) {
    const now = here().params;
    const kind = now.get("kind") ?? "hourly";
    const [, route, own] = KINDS[kind] ?? KINDS.hourly;
    const wide = now.has("wide") && (["refined", "raw", "filled"].includes(kind) ? "value" : now.get("wide"));
    const timezone = zone.name !== "UTC" && zone.name;
    const passed = Object.fromEntries(
      ["sid", "channel", "as_of", "approved", "unmask"].map((name) => [name, now.getAll(name)]),
    );
    return api(
      dataset,
      route +
        spelled({ ...own, ...passed, ...asQuery(range), wide, timezone, format: now.get("format") ?? "csv", ...more }),
    );
  }

  const load = filler(sample, context.signal, async (signal) => {
    // A short piece of the range shows the columns as well as all of it would.
    const length =
      { hourly: DAY, daily: 8 * DAY, monthly: 62 * DAY, yearly: 366 * DAY }[here().params.get("kind") ?? "hourly"] ??
      60 * overview.cadence;
    const start = Math.max(range[0], extent(overview, here().params.get("sid") ?? "")[0] - length / 2);
    const piece = start < range[1] ? { from: iso(start), to: iso(Math.min(range[1], start + length)) } : {};
    const answer = await reach(url({ ...piece, format: "json" }), { signal });
    const notes = JSON.parse(answer.headers.get("Sensorlake-Notices") ?? "[]").map((/** @type {string} */ note) =>
      h("p", { class: "note" }, prose(note)),
    );
    /** @type {Record<string, unknown>[]} */
    const rows = (await answer.json()).slice(0, N_ROWS);
    download.href = url({});
    if (!rows.length) return [notes, empty("No rows at the start of this range", "There may be some later in it.")];
    return [
      notes,
      table(
        Object.keys(rows[0]),
        rows.map((row) =>
          Object.values(row).map((cell) => (typeof cell === "number" ? number(cell, 7) : String(cell ?? ""))),
        ),
      ),
    ];
  });
  const soon = debounced(load, 250);
  /** @param {Query} query */
  function set(query) {
    remember(query);
    download.removeAttribute("href");
    fill(address, new URL(url({}), location.href).href);
    sample.ariaBusy = "true";
    soon();
  }
  const controls = ranger(
    context,
    range,
    () => extent(overview),
    (moved) => {
      range = moved;
      set(asQuery(range));
    },
  );
  const kinds = Object.entries(KINDS).filter(
    ([kind]) => kind !== "filled" || overview.channels.some((each) => each.isFilled),
  );
  const form = [
    field(
      "What",
      choice(
        kinds.map(([kind, [label]]) => [kind, label]),
        params.get("kind") ?? "hourly",
        (kind) => set({ kind }),
      ),
    ),
    field(
      "Format",
      choice(
        [
          ["csv", "CSV"],
          ["parquet", "Parquet"],
          ["json", "JSON"],
        ],
        params.get("format") ?? "csv",
        (format) => set({ format }),
      ),
    ),
    field(
      "Columns",
      choice(SHAPES, params.get("wide") ?? "", (wide) => set({ wide })),
    ),
    tick("Only approved data", params.has("approved"), (approved) => set({ approved })),
  ];
  Object.assign(context, { keys: controls.keys, refresh: load });
  set({});
  return [
    h(
      "div",
      { class: "cards pair" },
      several(
        "Devices",
        overview.devices.map(({ sid }) => sid),
        params.getAll("sid"),
        (sid) => set({ sid }),
      ),
      several(
        "Channels",
        overview.channels.map(({ name }) => name),
        params.getAll("channel"),
        (channel) => set({ channel }),
      ),
    ),
    h(
      "section",
      { class: "card" },
      h("h2", {}, "Period and form"),
      controls.element,
      h("div", { class: "bar" }, form, download),
    ),
    h(
      "section",
      { class: "card" },
      h("h2", {}, "How it begins"),
      sample,
      h("p", { class: "note" }, "R, notebooks and dashboards get the same at this address:"),
      h("p", { class: "command" }, address),
    ),
  ];
}

/** With none ticked, all are meant. @param {string} title @param {string[]} known @param {string[]} ticked @param {(names: string[]) => void} changed */
function several(title, known, ticked, changed) {
  const all = [...new Set([...known, ...ticked])];
  const count = h("span", { class: "note" });
  const names = () => all.filter((_, at) => ticks[at].box.checked);
  const tell = () =>
    fill(
      count,
      names().length
        ? `${names().length} of ${all.length}`
        : `All ${counted(all.length, title.slice(0, -1).toLowerCase())}`,
    );
  function update() {
    tell();
    changed(names());
  }
  const ticks = all.map((name) => tick(name, ticked.includes(name), update));
  function clear() {
    for (const { box } of ticks) box.checked = false;
    update();
  }
  tell();
  const head = h("header", {}, h("h2", {}, title), count, button("Clear", clear, { class: "quiet" }));
  return h("section", { class: "card", "aria-label": title }, head, h("div", { class: "several" }, ticks));
}
