// One thing to do: what it is, its chart or its file, and the ways to deal with it.

import { propose, record, rehearse } from "./parts/acting.js";
import { button, failed, field, fill, filler, h, prose, tick } from "./parts/dom.js";
import { here, link, remember } from "./parts/http.js";
import { gist, moves, unfinished } from "./parts/moves.js";
import { fileLines } from "./parts/origins.js";
import { chosen, extent, lately, pickers } from "./parts/pickers.js";
import { toast } from "./parts/sheet.js";
import { asQuery, iso, localised, rounded } from "./parts/time.js";
import { viewer } from "./parts/viewer.js";

/** @param {Item} item */
export function badge({ group, kind }) {
  return h("span", { class: `badge ${kind.startsWith("failed") ? "alarm" : group}` }, kind.replaceAll("_", " "));
}

/** Where there are buttons, a last sentence that only leads up to the command is left out. @param {Context} context @param {Item} item */
export function wording({ zone }, { text, actions }) {
  const hasButton = actions.some(({ route }) => route !== "acknowledgements");
  return localised(hasButton ? text.replace(/\. [^.]+:$/, ".") : text, zone);
}

/** It adds its keys to the context's. @param {Context} context @param {Item} item */
export function details(context, item) {
  const { overview, session } = context;
  const file = h("div");
  if (item.kind === "quarantined" && item.delivery) {
    filler(file, context.signal, () => fileLines(context, String(item.delivery), item.line))();
  }
  const devices = overview.devices.filter(({ sid }) => item.sids.includes(sid));
  const channels = overview.channels.filter(
    ({ name, isText, isRead }) => !isText && (isRead || item.kind !== "pending") && name === (item.channel ?? name),
  );
  const text = wording(context, item);
  const runs = item.command?.startsWith("sensorlake run") && session.dagster_url;
  return [
    h("p", { class: "lead" }, prose(text)),
    item.command && text.endsWith(":") && h("p", { class: "command" }, h("code", {}, item.command)),
    file,
    devices.length > 0 && channels.length > 0 && charted(context, item, { ...overview, devices, channels }),
    context.mayEdit && actions(context, item),
    item.kind === "unchecked" && h("a", { class: "button primary", href: link("checks") }, "See what is suggested"),
    runs && h("a", { class: "button", href: runs }, "See the runs in Dagster"),
    item.command &&
      !text.endsWith(":") &&
      h(
        "details",
        { class: "note" },
        h("summary", {}, "In a terminal"),
        h("p", { class: "command" }, h("code", {}, item.command)),
      ),
  ];
}

/** The item's time, with enough around it to judge by. @param {Context} context @param {Item} item @returns {Span} */
function around({ overview, zone }, { sids, start, end }) {
  if (start == null) return lately(overview, sids[0]);
  const [first, last] = extent(overview);
  const stop = end ?? Math.max(last, start + overview.cadence);
  const margin = Math.max((stop - start) / 2, 72 * overview.cadence);
  const edge = (stop - start) / 20 + overview.cadence;
  const from = Math.max(start - margin, Math.min(first, start - edge));
  const to = Math.min(stop + margin, Math.max(last, stop + edge));
  return [rounded(from, edge / 3, zone), rounded(to, edge / 3, zone)];
}

/** @param {Context} context @param {Item} item @param {Overview} own With only the devices and channels that it is about. */
function charted(context, item, own) {
  const isHeld = item.kind === "pending";
  const series = chosen({ overview: own, params: new URLSearchParams() });
  const near = () => own.devices.find(({ sid }) => sid === series.sid)?.neighbours ?? [];
  const neighbours = tick("Neighbours", here().params.has("neighbours"), (on) => {
    remember({ neighbours: on });
    view.load();
  });
  const shown = () => (neighbours.box.checked ? near() : []);

  function layers() {
    /** @type {Layer[]} */
    const each = [{ name: series.channel, look: "main", query: { ...series } }];
    if (isHeld) {
      each[0] = { name: "published", look: "main", query: { ...series, layer: "raw" } };
      each.push({ name: "held", look: "held", query: { ...series, layer: "held", delivery: item.delivery } });
    }
    for (const sid of shown()) each.push({ name: sid, look: "other", query: { ...series, sid } });
    return each;
  }

  const view = viewer(context, { range: around(context, item), layers });
  /** @type {Span | null} */
  const span = item.start == null || item.end == null ? null : [item.start, item.end];
  const selection = span && { start: iso(span[0]), end: iso(span[1]) };
  const further = () =>
    location.assign(link("series", { ...series, ...asQuery(view.range()), ...selection, with_sid: shown() }));
  const [device, channel] = pickers(own, series, (query) => {
    Object.assign(series, query);
    view.load();
  });
  view.select(span);
  Object.assign(context.keys, view.keys, { o: further });
  const open = button("Open in Series", further, { key: "o", class: "quiet" });
  view.foot.append(
    h(
      "div",
      { class: "bar" },
      own.devices.length > 1 && device,
      own.channels.length > 1 && channel,
      near().length > 0 && neighbours,
      open,
    ),
  );
  return view.element;
}

/** @param {Context} context @param {Item} item */
function actions(context, item) {
  const [area, why] = [h("div", { class: "actions" }), h("input", { placeholder: "Optional: what you saw" })];

  /** What can be taken back needs no form, but waits for its preview, so that a second press judges nothing unseen. @param {Action} action */
  function atOnce(action) {
    const { label, key, reason } = action;
    const verdict = button(label, judge, { key, class: label.toLowerCase(), disabled: true });
    context.keys[key] = () => verdict.click();
    async function judge() {
      if (area.inert) return;
      area.inert = true;
      const done = `${label}ed: ${item.channel} of ${item.sids[0]}.`;
      area.inert = await record(context, done, [action], why.value.trim() || reason).catch((error) => {
        toast(failed(error));
        return false;
      });
    }
    const preview = h("div", { class: "preview" });
    /** @param {Recorded} tried */
    const told = (tried) =>
      tried.changes.length
        ? h("details", {}, h("summary", {}, gist(tried)), moves(tried, context))
        : h("p", {}, gist(tried));
    const load = filler(preview, context.signal, async (signal) => {
      // Whoever only leafs through shouldn't keep the server busy.
      await new Promise((resolve) => setTimeout(resolve, 200));
      const [tried] = await rehearse(context, [action], signal, ([first]) => fill(preview, unfinished(told(first))));
      verdict.disabled = false;
      return told(tried);
    });
    load();
    return h("div", { class: "offer" }, verdict, preview);
  }

  /** @param {Action} action */
  function byForm(action) {
    const { label, key, reason, route } = action;
    const effect = route === "acknowledgements" ? "It is no alarm any more, until it ends and comes back." : undefined;
    const fields = h("p", { class: "note wide" }, prose(wording(context, item)));
    const form = { title: label, verb: label, done: "It is on record.", reason, effect, fields, acts: () => [action] };
    context.keys[key] = () => propose(context, form);
    return h("div", {}, button(label, context.keys[key], { key }));
  }

  const offers = item.actions.map((action) => (action.at_once ? atOnce : byForm)(action));
  fill(area, offers, item.actions.some((action) => action.at_once) && field("Reason", why));
  return area;
}
