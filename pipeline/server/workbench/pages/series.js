// The page on which a series is seen, judged and mended.

import { approve, correct, review, visit, withdrawal } from "./edits.js";
import { button, choice, counted, empty, field, fill, h, table, tick } from "./parts/dom.js";
import { LANES } from "./parts/figure.js";
import { go, here, remember } from "./parts/http.js";
import { chosen, lately, pickers } from "./parts/pickers.js";
import { asQuery, iso, period, spanBoxes, spanIn } from "./parts/time.js";
import { viewer } from "./parts/viewer.js";

const MOST_ENTRIES = 100;

/** @param {Context} context */
export function series(context) {
  const { overview, params, zone } = context;
  const { sid, channel: name } = chosen(context);
  const known = () => overview.channels.find((each) => each.name === name);
  if (!known() || !overview.devices.some((each) => each.sid === sid)) {
    return [
      h("div", { class: "bar" }, pickers(overview, { sid, channel: name }, go)),
      empty(`There is no ${name} of ${sid}`, "Choose another series."),
    ];
  }
  const channel = () => /** @type {Channel} */ (known());
  const [switches, actions, listing] = [
    h("div", { class: "bar" }),
    h("div", { class: "bar selection" }),
    h("section", { class: "card" }),
  ];
  let selection = spanIn(params, ["start", "end"]);
  /** @type {ReturnType<typeof spanBoxes> | null} */
  let boxes = null;

  const view = viewer(context, {
    range: spanIn(params) ?? lately(overview, sid),
    layers: () => layers(sid, channel()),
    moved: (range) => remember(asQuery(range)),
    selected: select,
    listed: (entries) => fill(listing, h("h2", {}, "On record in this range"), listed(context, sid, entries, show)),
  });

  /** @param {Span} span */
  function show([start, end]) {
    const margin = Math.max((end - start) / 4, 20 * overview.cadence);
    view.move([start - margin, end + margin]);
    view.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {Span | null} span */
  function select(span, isTyped = false) {
    selection = span;
    view.select(span);
    remember({ sid, channel: name, ...asQuery(view.range()), start: span && iso(span[0]), end: span && iso(span[1]) });
    if (isTyped) return;
    boxes = span && spanBoxes(span, zone, ["Selected from", "Selected to"], (typed) => select(typed, true));
    if (!boxes)
      return fill(
        actions,
        h("span", { class: "note" }, "Drag across the chart to select. Click a reading to see where it came from."),
        button("Select all in view", context.keys.s, { key: "s" }),
      );
    fill(
      actions,
      boxes.element,
      offers.map(([label, key]) => button(label, context.keys[key], { key })),
      button("Zoom", context.keys.z, { key: "z", class: "quiet" }),
      button("×", context.keys.Escape, { class: "quiet", "aria-label": "Drop the selection" }),
    );
  }

  /** @type {[string, string, (stretch: import("./edits.js").Stretch) => void, boolean][]} */
  const verbs = [
    ["Accept", "a", (stretch) => review(context, stretch, "accept"), context.mayEdit],
    ["Reject", "r", (stretch) => review(context, stretch, "reject"), context.mayEdit],
    ["Clear", "x", (stretch) => review(context, stretch, "clear"), context.mayEdit],
    ["Correct", "c", (stretch) => correct(context, stretch), context.mayEdit],
    ["Visit", "v", (stretch) => visit(context, stretch), context.mayEdit],
    ["Approve", "p", (stretch) => approve(context, stretch, "approvals"), context.mayApprove],
  ];
  const offers = verbs.filter(([, , , may]) => may);
  context.keys = {
    ...view.keys,
    ...Object.fromEntries(
      offers.map(([, key, act]) => [
        key,
        () => boxes?.check() && selection && act({ sid, channel: channel(), span: selection }),
      ]),
    ),
    s: () => select(view.range()),
    z: () => selection && view.move(selection, true),
    Escape: () => select(null),
  };

  /** @param {Query} query */
  function switched(query) {
    const focused = document.activeElement?.id;
    remember(query);
    fill(switches, pickers(overview, { sid, channel: name }, go), comparing(context, sid, channel(), switched));
    if (focused) document.getElementById(focused)?.focus();
    if (Object.keys(query).length) view.load();
  }
  context.refresh = () => {
    switched({});
    return view.load();
  };
  switched({});
  select(selection);
  return [switches, h("section", { class: "card" }, view.element, actions), listing];
}

/** What the address asks to see. @param {string} sid @param {Channel} channel @returns {Layer[]} */
function layers(sid, { name, corrects, corrected, isRead, isFilled }) {
  const [{ params }, query] = [here(), { sid, channel: name }];
  const hidden = params.getAll("hide");
  /** @type {(Layer | false)[]} */
  const each = [
    { name, look: "main", query },
    !!corrected &&
      !hidden.includes("corrected") && { name: corrected, look: "corrected", query: { sid, channel: corrected } },
    !!corrects && { name: corrects, look: "raw", query: { sid, channel: corrects } },
    isRead && params.has("raw") && { name: "raw", look: "raw", query: { ...query, layer: "raw" } },
    isRead && { name: "held", look: "held", query: { ...query, layer: "held" } },
    isFilled &&
      !hidden.includes("estimates") && { name: "estimates", look: "filled", query: { ...query, layer: "filled" } },
  ];
  /** @type {Layer[]} */
  const others = [
    ...params
      .getAll("with_sid")
      .filter((other) => other !== sid)
      .map((other) => ({ name: other, look: /** @type {const} */ ("other"), query: { ...query, sid: other } })),
    ...params
      .getAll("with_channel")
      .filter((other) => other !== name)
      .map((other) => ({ name: other, look: /** @type {const} */ ("other"), query: { sid, channel: other } })),
  ];
  return [...each.filter((layer) => layer !== false), ...others];
}

/** The switches of the other lines. @param {Context} context @param {string} sid @param {Channel} channel @param {(query: Query) => void} switched */
function comparing({ overview: { devices, channels } }, sid, channel, switched) {
  const { params } = here();
  const [sids, names, hidden] = ["with_sid", "with_channel", "hide"].map((key) => params.getAll(key));
  const near = devices.find((device) => device.sid === sid)?.neighbours ?? [];
  /** @type {[string, Query][]} */
  const additions = [
    ...(near.some((each) => !sids.includes(each))
      ? [/** @type {[string, Query]} */ (["Its nearest neighbours", { with_sid: [...new Set([...sids, ...near])] }])]
      : []),
    ...channels
      .filter((each) => !each.isText && ![channel.name, ...names].includes(each.name))
      .map(({ name }) => /** @type {[string, Query]} */ ([`Channel ${name}`, { with_channel: [...names, name] }])),
    ...devices
      .filter((each) => ![sid, ...sids].includes(each.sid))
      .map((each) => /** @type {[string, Query]} */ ([`Device ${each.sid}`, { with_sid: [...sids, each.sid] }])),
  ];
  const add = choice([["", "Add a line…"], ...additions.map(([label], at) => [String(at), label])], "", (at) =>
    switched(additions[+at][1]),
  );
  /** @param {string} key @param {string[]} all */
  const chips = (key, all) =>
    all.map((one) =>
      button(`${one} ×`, () => switched({ [key]: all.filter((each) => each !== one) }), {
        class: "chip",
        "aria-label": `Remove ${one}`,
      }),
    );
  /** @param {string} label @param {boolean} isOn @param {(isOn: boolean) => Query} query */
  function toggle(label, isOn, query) {
    const made = tick(label, isOn, (on) => switched(query(on)));
    made.box.id = label;
    return made;
  }
  /** @param {string} label @param {string} key */
  const shows = (label, key) =>
    toggle(label, !hidden.includes(key), (on) => ({
      hide: on ? hidden.filter((each) => each !== key) : [...hidden, key],
    }));
  return [
    field("Compare", add, "compare"),
    [chips("with_sid", sids), chips("with_channel", names)],
    channel.isRead && toggle("Raw", params.has("raw"), (raw) => ({ raw })),
    channel.corrected && shows("Corrected", "corrected"),
    channel.isFilled && shows("Estimates", "estimates"),
  ];
}

/** What people signed comes first. @param {Context} context @param {string} sid @param {Entry[]} entries @param {(span: Span) => void} show */
function listed(context, sid, entries, show) {
  if (!entries.length) return h("p", { class: "note" }, "No gaps, reviews, corrections, visits or approvals.");
  const rows = entries
    .toSorted((a, b) => +!a.by - +!b.by)
    .slice(0, MOST_ENTRIES)
    .map((entry) => {
      const way = withdrawal(context, sid, entry);
      const what = entry.label === entry.kind ? entry.kind : `${entry.kind}: ${entry.label}`;
      return [
        [
          h("i", { class: "swatch", style: `background:${LANES[entry.kind][1]}` }),
          what,
          entry.by && h("small", {}, `${entry.by}: ${entry.reason}`),
        ],
        button(period([entry.start, entry.end], context.zone), () => show([entry.start, entry.end]), { class: "link" }),
        way && button(way.label, way.act),
      ];
    });
  const more = entries.length - rows.length;
  return [
    table(["What", "When", ""], rows),
    more > 0 && h("p", { class: "note" }, `Zoom in for ${counted(more, "more entry", "more entries")}.`),
  ];
}
