// Choosing a series, and a range of time.

import { button, choice, field, h } from "./dom.js";
import { DAY, rounded, spanBoxes } from "./time.js";

const LENGTHS = { Day: DAY, Week: 7 * DAY, Month: 30 * DAY, Year: 365 * DAY };

/** From a device's first reading to its last, or the dataset's. @param {Overview} overview @returns {Span} */
export function extent({ devices, newest, cadence }, sid = "") {
  const own = devices.filter((device) => device.first != null && (!sid || device.sid === sid));
  const end = ((sid && own[0]?.newest) || newest || Date.now()) + cadence;
  return [Math.min(end - cadence, ...own.map((device) => Number(device.first))), end];
}

/** The last month of that, or fewer readings than a month has of a fast sensor. @param {Overview} overview @returns {Span} */
export function lately(overview, sid = "") {
  const [start, end] = extent(overview, sid);
  return [Math.max(start, end - Math.max(60 * overview.cadence, Math.min(30 * DAY, 45_000 * overview.cadence))), end];
}

/** The device and channel that the address names, or else the first. @param {Pick<Context, "overview" | "params">} context */
export function chosen({ overview: { devices, channels }, params }) {
  const channel =
    params.get("channel") ?? (channels.find((each) => !each.isText && !each.isMasked) ?? channels[0]).name;
  return { sid: params.get("sid") ?? (devices.find((each) => each.first != null) ?? devices[0]).sid, channel };
}

/**
 * Boxes to choose a series in.
 * @param {Overview} overview @param {{sid: string, channel: string}} series @param {(query: Query) => unknown} changed
 */
export function pickers({ devices, channels }, { sid, channel }, changed) {
  const named = devices.map((each) => [each.sid, each.name ? `${each.sid} · ${each.name}` : each.sid]);
  const drawn = channels
    .filter((each) => !each.isText)
    .map(({ name, unit }) => [name, unit ? `${name} (${unit})` : name]);
  return [
    field(
      "Device",
      choice(named, sid, (sid) => changed({ sid })),
      "sid",
    ),
    field(
      "Channel",
      choice(drawn, channel, (channel) => changed({ channel })),
      "channel",
    ),
  ];
}

/**
 * The controls of a range of time.
 * @param {Context} context @param {Span} first @param {() => Span} whole @param {(range: Span) => void} moved
 */
export function ranger({ zone, overview }, first, whole, moved) {
  let range = first;
  const boxes = spanBoxes(range, zone, ["From", "To"], (span) => span && move(span, true));
  /** @param {Span} span */
  function move([start, end], isExact = false) {
    if (!(start < end) || end - start > 36_600 * DAY) return;
    const [middle, half] = [(start + end) / 2, Math.max((end - start) / 2, 2 * overview.cadence, 2)];
    const edges = isExact ? [start, end] : [-half, half].map((by) => rounded(middle + by, half / 2000, zone));
    range = [edges[0], edges[1]];
    boxes.set(range);
    moved(range);
  }
  /** @param {number} by @param {number} scale */
  function nudge(by, scale) {
    const [middle, length] = [(range[0] + range[1]) / 2, range[1] - range[0]];
    move([middle + length * (by - scale / 2), middle + length * (by + scale / 2)]);
  }
  /** Around the middle of the view, unless that shows the end. @param {number} length */
  function last(length) {
    const stop = whole()[1];
    const end = range[1] >= stop ? stop : Math.min(stop, (range[0] + range[1] + length) / 2);
    move([end - length, end]);
  }
  /** @type {Keys} */
  const keys = {
    ArrowLeft: () => nudge(-0.5, 1),
    ArrowRight: () => nudge(0.5, 1),
    "+": () => nudge(0, 0.5),
    "-": () => nudge(0, 2),
  };
  const steps = Object.entries({ ArrowLeft: "← Earlier", ArrowRight: "→ Later", "-": "− Zoom out", "+": "+ Zoom in" });
  const element = h(
    "div",
    { class: "bar ranger" },
    boxes.element,
    h(
      "div",
      { class: "joined" },
      steps.map(([key, text]) => button(text[0], keys[key], { title: text.slice(2), "aria-label": text.slice(2) })),
    ),
    h(
      "div",
      { class: "joined" },
      Object.entries(LENGTHS).map(([name, length]) => button(name, () => last(length))),
      button("All", () => move(whole(), true)),
    ),
  );
  return { element, move, keys: { ...keys, "=": keys["+"] } };
}
