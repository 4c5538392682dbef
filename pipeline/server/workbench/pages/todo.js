// The home page: what needs a person, worst first, one thing after the other.

import { badge, details, wording } from "./item.js";
import { button, choice, counted, empty, failed, field, fill, h } from "./parts/dom.js";
import { go, here, link, remember } from "./parts/http.js";

const GROUPS = {
  alarm: "Needs a person",
  stretch: "Flagged, and not reviewed",
  notice: "Worth knowing",
  acknowledged: "Acknowledged",
};

/** @param {Context} context */
export async function todo(context) {
  const root = h("div");
  const list = h("nav", { class: "list card", "aria-label": "Things to do" });
  const detail = h("section", { class: "card detail" });
  const only = context.params.get("only") ?? "";
  const sids = context.overview.devices.map(({ sid }) => sid);
  const devices = choice([["", "All devices"], ...sids], only, (only) => go({ only, item: null }));
  const bar = sids.length > 1 && h("div", { class: "bar" }, field("Device", devices, "only"));
  /** @type {Item[]} */
  let items = [];
  let [at, opened, lastDone] = [0, new AbortController(), ""];

  /** @param {number} index */
  function open(index) {
    at = Math.max(0, Math.min(index, items.length - 1));
    opened.abort();
    opened = new AbortController();
    const keys = { k: () => open(at - 1), j: () => open(at + 1) };
    const own = { ...context, keys, signal: AbortSignal.any([context.signal, opened.signal]) };
    const steps = h(
      "div",
      { class: "joined" },
      button("Previous", keys.k, { key: "k" }),
      button("Next", keys.j, { key: "j" }),
    );
    const place = h("div", { class: "bar" }, h("span", { class: "note" }, `${at + 1} of ${items.length}`), steps);
    fill(detail, h("header", {}, badge(items[at]), place), details(own, items[at]));
    context.keys = own.keys;
    remember({ item: items[at].id });
    const rows = [...list.querySelectorAll("button")];
    for (const row of rows) row.ariaCurrent = String(row === rows[at]);
    const { offsetTop, offsetHeight } = rows[at];
    list.scrollTop = Math.min(
      offsetTop - 40,
      Math.max(offsetTop + offsetHeight + 40 - list.clientHeight, list.scrollTop),
    );
  }

  /** What has been dealt with leads to what came after it, and what is taken back to itself. @param {Item[]} fresh */
  function placeIn(fresh) {
    const stands = (/** @type {Item} */ { id, group }) =>
      fresh.findIndex((each) => each.id === id && each.group === group);
    const named = (/** @type {string | null} */ id) => fresh.findIndex((each) => each.id === id);
    const places = items.length ? items.slice(at).map(stands) : [named(here().params.get("item"))];
    if (items.length && named(items[at].id) < 0) lastDone = items[at].id;
    else if (named(lastDone) >= 0) [places[0], lastDone] = [named(lastDone), ""];
    return places.find((index) => index >= 0) ?? at;
  }

  /** @param {Item} item @param {number} index */
  function row(item, index) {
    function onclick() {
      open(index);
      detail.scrollIntoView({ block: "nearest" });
    }
    const gist = h("span", { class: "gist" }, wording(context, item).replaceAll("`", ""));
    return h("button", { type: "button", onclick }, badge(item), gist);
  }

  async function load() {
    /** @type {{items: Item[], more: number}} */
    const found = await context.ask("todo", { sid: only });
    const next = placeIn(found.items);
    items = found.items;
    if (!items.length) {
      opened.abort();
      context.keys = {};
      const onward = h("a", { href: link("series") }, "Look at the series");
      return fill(
        root,
        bar,
        empty(
          only ? `Nothing to do for ${only}` : "Nothing to do",
          "No finding is open, and no flagged stretch. ",
          onward,
          ".",
        ),
      );
    }
    const groups = Object.entries(GROUPS).map(([group, title]) => {
      const rows = items.flatMap((item, index) => (item.group === group ? [row(item, index)] : []));
      const more = group === "stretch" ? found.more : 0;
      const rest =
        more > 0 && h("p", { class: "note" }, `${counted(more, "milder one follows", "milder ones follow")}.`);
      return rows.length > 0 && [h("h3", {}, `${title} · ${rows.length + more}`), rows, rest];
    });
    fill(list, groups);
    fill(root, bar, h("div", { class: "split" }, list, detail));
    open(next);
  }

  context.refresh = () => load().catch((error) => context.signal.aborted || fill(root, failed(error, context.refresh)));
  await load();
  return root;
}
