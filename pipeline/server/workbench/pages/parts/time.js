// Times as the clocks of a zone show them.

import { h } from "./dom.js";

export const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
export const UTC = { name: "UTC", offset: 0 };
const MONTH = 30.44 * DAY;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12, 24, 48, 72, 168, 336].map((n) => n * HOUR),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600].map((n) => n * MONTH),
];
/** @type {Record<string, Intl.DateTimeFormat>} */
const clocks = {};

/** @param {number} t @param {Zone} zone */
function offset(t, zone) {
  if (zone.offset != null) return zone.offset;
  clocks[zone.name] ??= new Intl.DateTimeFormat("en", { timeZone: zone.name, timeZoneName: "longOffset" });
  const [, sign, hours = 0, minutes = 0] = clocks[zone.name].format(t).match(/GMT([+-])(\d+):(\d+)/) ?? [];
  return (sign === "-" ? -1 : 1) * (+hours * HOUR + +minutes * MINUTE);
}

/** When the clocks show a time: twice if they are put back, and never if they skip it. @param {number} wall @param {Zone} zone */
function instants(wall, zone) {
  const offsets = new Set([offset(wall - DAY, zone), offset(wall + DAY, zone)]);
  return [...offsets].filter((each) => offset(wall - each, zone) === each).map((each) => wall - each);
}

/** The first of those, or else as if the clocks had not been put forward yet. @param {number} wall @param {Zone} zone */
const instant = (wall, zone) => instants(wall, zone)[0] ?? wall - offset(wall - DAY, zone);

/** As the server takes it, to the microsecond. @param {number} t */
export function iso(t) {
  const micros = Math.round(t * 1000);
  const fraction = String(((micros % 1e6) + 1e6) % 1e6).padStart(6, "0");
  return `${new Date(Math.floor(micros / 1e6) * 1000).toISOString().slice(0, 19)}${`.${fraction}`.replace(/\.?0*$/, "")}Z`;
}

/** Such as `2026-03-01 09:20`, with seconds if it has any, and its offset if it comes twice. @param {number} t @param {Zone} zone */
export function clock(t, zone) {
  const shift = offset(t, zone);
  const which =
    instants(t + shift, zone).length > 1 ? (shift < 0 ? "-" : "+") + iso(Math.abs(shift)).slice(11, 16) : "";
  return iso(t + shift)
    .replace("T", " ")
    .replace(/(:00)?Z$/, which);
}

/** The server's words, with their times as the zone's clocks show them, but in commands. @param {string} text @param {Zone} zone */
export const localised = (text, zone) =>
  text.replace(/(?<![\w`/.-]|--[a-z-]+ )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z(?![\w`/])/g, (time) =>
    clock(parsed(time.replace(/(\.\d{3})\d+/, "$1"), UTC), zone),
  );

/** @param {Span} span @param {Zone} zone */
export function period([start, end], zone) {
  const [first, last] = [clock(start, zone), clock(end, zone)];
  return start === end ? first : `${first} to ${last.startsWith(first.slice(0, 11)) ? last.slice(11) : last}`;
}

/** The time that a text such as `2026-03` or `2026-03-01 9:20` means, or NaN. @param {string} text @param {Zone} zone */
export function parsed(text, zone) {
  const found = text
    .trim()
    .match(/^(\d{4})-(\d\d?)(?:-(\d\d?)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)?)?(Z|(?<=:.*)[+-]\d\d:\d\d)?$/);
  if (!found) return Number.NaN;
  const [year, month, day, hour, minute, second] = found.slice(1, 7).map((part, at) => +(part ?? +(at === 2)));
  const wall = new Date(Date.UTC(year, month - 1, day, hour, minute));
  const exists = wall.getUTCMonth() === month - 1 && wall.getUTCDate() === day && minute < 60 && second < 60;
  const own = found[7] ? { name: found[7], offset: -Date.parse(`1970-01-01T00:00${found[7]}`) } : zone;
  return exists ? instant(+wall, own) + second * SECOND : Number.NaN;
}

/** The range that an address gives, if it gives one. @param {URLSearchParams} params @returns {Span | null} */
export function spanIn(params, names = ["from", "to"]) {
  const [start, end] = names.map((name) => parsed(params.get(name) ?? "", UTC));
  return start < end ? [start, end] : null;
}

/** @param {Span} span */
export const asQuery = ([start, end]) => ({ from: iso(start), to: iso(end) });

/** The nearest round time, to a day at most. @param {number} t @param {number} precision @param {Zone} zone */
export function rounded(t, precision, zone) {
  const step = STEPS.find((each) => each >= precision && each <= DAY) ?? DAY;
  const shift = offset(t, zone);
  const wall = Math.round((t + shift) / step) * step;
  return step <= HOUR ? wall - shift : instant(wall, zone);
}

/** About so many round times in a range, each with its label. @param {Span} range @param {number} n @param {Zone} zone */
export function ticks([start, end], n, zone) {
  const step = STEPS.find((each) => each >= (end - start) / n) ?? STEPS[STEPS.length - 1];
  const [shift, months] = [offset(start, zone), Math.round(step / MONTH)];
  const from = new Date(start + shift);
  const first = Math.floor(months ? (from.getUTCFullYear() * 12 + from.getUTCMonth()) / months : +from / step);
  const times = Array.from({ length: Math.ceil((end - start) / step) + 2 }, (_, at) => {
    const nth = first + at;
    const wall = months ? Date.UTC(Math.floor((nth * months) / 12), (nth * months) % 12) : nth * step;
    return step <= HOUR ? wall - shift : instant(wall, zone);
  }).filter((t) => t >= start && t <= end);
  let above = "";
  return times.map((t) => {
    const [year, month, day, time] = clock(t, zone).split(/[-+ ]/);
    const [named, date] = [MONTHS[+month - 1], `${+day} ${MONTHS[+month - 1]}`];
    const [own, wider] =
      months >= 12 ? [year, ""] : months ? [named, year] : step >= DAY ? [date, year] : [time, `${date} ${year}`];
    const label = wider === above ? own : `${own}<br>${wider}`;
    above = wider;
    return { t, label };
  });
}

/**
 * A box for a time. What is typed is written out afterwards, so that it shows which time it has been taken for.
 * @param {number} t @param {Zone} zone
 */
export function timeBox(t, zone) {
  const input = h("input", { class: "time", required: true, spellcheck: false, autocomplete: "off" });
  const box = Object.assign(input, {
    time: t,
    /** @param {number} time */
    set(time) {
      box.time = time;
      input.value = clock(time, zone);
      input.setCustomValidity("");
    },
  });
  input.oninput = () => {
    box.time = parsed(input.value, zone);
    input.setCustomValidity(Number.isNaN(box.time) ? "Write a time such as 2026-03-01 09:20." : "");
  };
  input.onchange = () => Number.isNaN(box.time) || box.set(box.time);
  box.set(t);
  return box;
}

/**
 * Two boxes for a range. `changed` is given null while they hold none.
 * @param {Span} span @param {Zone} zone @param {string[]} labels @param {(span: Span | null) => unknown} changed
 */
export function spanBoxes(span, zone, labels, changed) {
  const [first, last] = span.map((t, at) => Object.assign(timeBox(t, zone), { ariaLabel: labels[at] }));
  /** @param {Event} event */
  function onchange({ target }) {
    if (!Number.isNaN(last.time)) last.setCustomValidity(last.time <= first.time ? "End after the start." : "");
    /** @type {HTMLInputElement} */ (target).reportValidity();
    changed(first.time < last.time ? [first.time, last.time] : null);
  }
  return {
    element: h("div", { class: "span", onchange }, first, "to", last),
    check: () => first.reportValidity() && last.reportValidity(),
    /** @param {Span} span */
    set([start, end]) {
      first.set(start);
      last.set(end);
    },
  };
}
