// The report's data. Only what is looked at is unpacked, and only once.
import { byId, embedded } from "../charts/page.js";

/** @import { Channel, Device, Report } from "./shapes" */

/** @type {Report} */
export const DATA = embedded("data");

/** @type {Device[]} */
export const DEVICES = DATA.devices.map((device, row) => ({ ...device, row }));

/** @param {Device[]} devices */
export const worstFirst = (devices) =>
  [...devices].sort((a, b) => Number(b.is_silent) - Number(a.is_silent) || b.trouble - a.trouble);

/** A list to choose from, or a box to type in. @param {string} id */
export const field = (id) => /** @type {HTMLSelectElement} */ (byId(id));

/** @template K, V @param {(key: K) => V} compute @returns {(key: K) => V} */
function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

const layerOf = remembered((/** @type {number} */ index) =>
  Uint8Array.from(atob(DATA.map.layers[index]), (letter) => letter.charCodeAt(0)),
);

/**
 * A cell of the map. A worse state has a higher number.
 * @param {number} layer 0 for all channels, then each in turn.
 * @param {Device} device
 * @param {number} column
 */
export function cellOf(layer, device, column) {
  const [bytes, at] = [layerOf(layer), 2 * (device.row * DATA.map.columns + column)];
  return { column, state: bytes[at], usable: bytes[at + 1] };
}

/** When a column of the map starts. @param {number} column */
export const startOf = (column) => DATA.range[0] + column * DATA.map.step;

/** Text and masked channels have none. @type {(name: string) => Channel | undefined} */
export const channelOf = remembered((name) => {
  if (!document.getElementById(`series-of-${name}`)) return undefined;
  const channel = embedded(`series-of-${name}`);
  return { ...channel, lines: new Map(channel.lines), marks: new Map(channel.marks) };
});

/** @param {string} sid @param {string} channel @param {number} start @param {number} end */
export function nFlags(sid, channel, start = -Infinity, end = Infinity) {
  const marks = channelOf(channel)?.marks.get(sid) ?? [];
  return marks.reduce((sum, mark) => sum + mark.t.filter((t) => start <= t && t < end).length, 0);
}

/** The first of the items that rank highest. @template T @param {T[]} items @param {(item: T) => number[]} rank */
export function best(items, rank) {
  const ranked = items.map((item) => ({ item, rank: rank(item) }));
  return ranked.sort((a, b) => b.rank.map((each, i) => each - a.rank[i]).find(Boolean) ?? 0)[0].item;
}
