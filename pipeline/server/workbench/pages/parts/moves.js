// The published numbers that an edit would move.

import { counted, h, loading, number, prose, table } from "./dom.js";
import { clock } from "./time.js";

const TABLES = {
  daily: "Daily",
  hourly: "Hourly",
  network_daily: "The network's daily",
  network_hourly: "The network's hourly",
};
/** @type {Record<string, string>} */
const WORDS = { n: "used", n_failed: "failed", n_suspect: "suspect", n_devices: "devices" };
const LEADING = ["sum", "mean", "n"];

/** In a few words. @param {Recorded} tried */
export function gist({ changes, n_changes, n_periods, is_partial }) {
  if (is_partial) return changes.length ? "In its first days it moves these." : "In its first days it moves nothing.";
  const parts = ["hourly", "daily"].flatMap((name) =>
    n_periods[name] ? [counted(n_periods[name], `${name} value`)] : [],
  );
  if (!changes.length) return "Moves no hourly or daily number.";
  const borrowers = new Set(Object.keys(n_periods).flatMap((name) => name.split(".").slice(0, -1)));
  if (borrowers.size) parts.push(`numbers of ${[...borrowers].join(", ")}`);
  if (!parts.length) return "Moves only the network's numbers.";
  const isTally =
    n_changes === changes.length && changes.every(({ statistic }) => ["n_suspect", "n_failed"].includes(statistic));
  return `Moves ${isTally ? "only the counts of flags beside " : ""}${parts.join(" and ")}.`;
}

/** What is known so far, which stays legible while the rest is on its way. @param {Child} known */
export function unfinished(known) {
  return [loading("Working out the later days…"), h("div", { class: "known" }, known)];
}

/** With the digits that it takes to tell the two apart. @param {Change} change */
function move({ statistic, before, after }) {
  const digits = [4, 6, 8, 12].find((n) => number(before, n) !== number(after, n)) ?? 17;
  return h(
    "span",
    { class: "move" },
    `${WORDS[statistic] ?? statistic} ${number(before, digits)} → `,
    h("b", {}, number(after, digits)),
  );
}

/** The cells of one series' period. @param {Change[]} changes @param {Context} context */
function cells(changes, { zone, overview }) {
  const [{ sid, channel, window, table }] = changes;
  const isDay = table === "daily" || table === "network_daily";
  const when = isDay ? clock(Date.parse(window), overview.zone).slice(0, 10) : clock(Date.parse(window), zone);
  const lead = LEADING.map((name) => changes.find(({ statistic }) => statistic === name)).find(Boolean) ?? changes[0];
  const rest = changes.filter((each) => each !== lead && !["std", "completeness"].includes(each.statistic));
  return [
    [h("span", { class: "move" }, when), h("small", {}, sid ? `${sid} · ${channel}` : channel)],
    [move(lead), h("small", {}, ...rest.map((each, at) => [at > 0 && ", ", move(each)]))],
  ];
}

/** @param {Recorded} tried @param {Context} context */
export function moves({ changes, n_periods, notes, is_partial }, context) {
  // The tables of a dataset that borrows from this one are written `dataset.table`.
  const borrowed = Object.keys(n_periods)
    .filter((name) => name.includes("."))
    .map((name) => [name, name]);
  const tables = [...Object.entries(TABLES), ...borrowed].map(([name, title]) => {
    /** @type {Record<string, Change[]>} */
    const periods = {};
    for (const change of changes.filter((each) => each.table === name)) {
      const key = JSON.stringify([change.sid, change.channel, change.window]);
      periods[key] = [...(periods[key] ?? []), change];
    }
    const [rows, n] = [Object.values(periods), n_periods[name]];
    if (!n) return null;
    // Of a list that the server has cut short, the last period may not be whole.
    if (rows.length < n) rows.pop();
    const heading = `${title} values: ${rows.length < n ? `the first ${rows.length} of ` : ""}${n.toLocaleString("en")}${is_partial ? " so far" : ""}`;
    const listed = table(
      ["Period", "Change"],
      rows.map((row) => cells(row, context)),
    );
    return h("details", { open: !name.includes("network") }, h("summary", {}, heading), listed);
  });
  return [notes.map((note) => h("p", { class: "note" }, prose(note))), tables];
}
