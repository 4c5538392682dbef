// Where a number came from, down to its file's line.

import { button, fill, filler, h } from "./dom.js";
import { sheet, toast } from "./sheet.js";
import { iso, localised } from "./time.js";

/** @typedef {{text: string, parts: Outline[]}} Outline */

/** @param {Context} context @param {Layer} layer @param {number} t */
export function explain(context, { query: { sid, channel, layer } }, t) {
  if (layer === "held") return toast("This value waits for a decision, and is in no number yet. See To do.");
  const own = layer === "filled" ? { filled: "Estimate" } : { refined: "Reading" };
  const tables = Object.entries({ ...own, hourly: "Its hour", daily: "Its day" });
  const [tabs, body] = [h("div", { class: "joined" }), h("div", { class: "explanation" })];
  const { signal } = sheet("Where this number came from", tabs, body);
  let table = tables[0][0];
  const load = filler(body, signal, async (signal) => {
    /** @type {{outline: Outline, lines: {delivery: string, line: number}[]}} */
    const { outline, lines } = await context.ask("explanation", { sid, channel, table, at: iso(t) }, { signal });
    const files = await Promise.all(lines.map((each) => fileLines(context, each.delivery, each.line)));
    return [
      h("p", { class: "lead" }, localised(outline.text, context.zone)),
      files,
      outline.parts.map((part) => branch(part, context.zone)),
    ];
  });
  fill(
    tabs,
    tables.map(([name, label]) => button(label, () => show(name), { name })),
  );
  /** @param {string} name */
  function show(name) {
    table = name;
    for (const tab of tabs.querySelectorAll("button")) tab.ariaPressed = String(tab.name === name);
    load();
  }
  show(table);
}

/** @param {Outline} node @param {Zone} zone @returns {HTMLElement} */
function branch({ text, parts }, zone) {
  if (!parts.length) return h("p", {}, localised(text, zone));
  return h("section", {}, h("h3", {}, text), ...parts.map((part) => branch(part, zone)));
}

/** A file's first lines, and those around one. @param {Context} context @param {string} delivery @param {number | null} line */
export async function fileLines(context, delivery, line) {
  /** @type {{path: string, lines: [number, string][], note: string | null}} */
  const { path, lines, note } = await context
    .ask("file", { delivery, line })
    .catch((error) => ({ path: delivery, lines: [], note: error.message }));
  const rows = lines.map(([n, text], at) => {
    const kind = `${n === line && !note ? "meant" : ""} ${at && n !== lines[at - 1][0] + 1 ? "apart" : ""}`;
    return h("div", { class: kind }, h("span", {}, String(n)), text);
  });
  return h(
    "figure",
    { class: "file" },
    h("figcaption", {}, path),
    note && h("p", {}, note),
    rows.length > 0 && h("pre", { tabIndex: 0 }, rows),
  );
}
