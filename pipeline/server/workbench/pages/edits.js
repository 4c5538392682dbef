// The forms of what can be done to a selected stretch, and of taking an entry back.

import { propose, restoring } from "./parts/acting.js";
import { choice, failed, field, h, tick } from "./parts/dom.js";
import { toast } from "./parts/sheet.js";
import { asQuery, iso, period, timeBox } from "./parts/time.js";

/** @typedef {{sid: string, channel: Channel, span: Span}} Stretch */

/** @param {Stretch} stretch */
const range = ({ sid, span }) => ({ sid, start: iso(span[0]), end: iso(span[1]) });

/** @param {Context} context @param {Stretch} stretch */
const about = ({ zone }, { sid, channel, span }) =>
  h("p", { class: "note wide" }, `${channel.name} of ${sid}, ${period(span, zone)} (${zone.name})`);

/** `1,250` is refused, since it is one number in Logan and another in Ghent. @param {boolean} required */
const amount = (required) =>
  h("input", {
    required,
    pattern: "\\s*[\\-+−]?(?![1-9]\\d{0,2},\\d{3}\\s*$)(\\d+[.,]?\\d*|[.,]\\d+)([eE][\\-+]?\\d+)?\\s*",
    title: "A number, such as 1.25 or 1250",
    autocomplete: "off",
  });

/** @param {HTMLInputElement} input */
const typed = ({ value }) => (value.trim() ? Number(value.replace(",", ".").replace("−", "-")) : null);

/** Corrections and visits name the source, and shape its corrected copy. @param {Channel} channel */
const shaping = ({ name, corrects, corrected }) => ({
  channel: corrects ?? name,
  add_channel: !corrects && !corrected,
});

const VERDICTS = {
  accept: { title: "Accept these readings", verb: "Accept", done: "Accepted." },
  reject: { title: "Reject these readings", verb: "Reject", done: "Rejected." },
  clear: { title: "Leave these readings to the checks", verb: "Clear", done: "Cleared." },
};

/** @param {Context} context @param {Stretch} stretch @param {keyof typeof VERDICTS} verdict */
export function review(context, stretch, verdict) {
  const body = { ...range(stretch), channels: [stretch.channel.name], verdict };
  propose(context, { ...VERDICTS[verdict], fields: about(context, stretch), acts: () => [{ route: "reviews", body }] });
}

/** @param {Context} context @param {Stretch} stretch */
export function correct(context, stretch) {
  const [first, last, unit] = [amount(true), amount(false), stretch.channel.unit && ` (${stretch.channel.unit})`];
  last.placeholder = "the same";
  const size = () => (typed(last) == null ? { offset: typed(first) } : { drift: [typed(first), typed(last)] });
  propose(context, {
    ...{ title: "Correct these readings", verb: "Correct", done: "Corrected." },
    fields: [about(context, stretch), field(`Add at the start${unit}`, first), field(`Add at the end${unit}`, last)],
    acts: () => [{ route: "corrections", body: { ...range(stretch), ...shaping(stretch.channel), ...size() } }],
  });
}

/** @param {Context} context @param {Stretch} stretch */
export function visit(context, { sid, channel, span }) {
  const [at, until] = span.map((t) => timeBox(t, context.zone));
  const [reference, found, unit] = [amount(true), amount(false), channel.unit && ` (${channel.unit})`];
  const [reset, disturbed] = [
    tick("The sensor was cleaned or calibrated", false),
    tick("Reject the readings up to the visit's end", false),
  ];
  found.placeholder = "its last reading";
  const facts = () => ({
    reference: typed(reference),
    found: typed(found),
    reset: reset.box.checked,
    until: disturbed.box.checked ? iso(until.time) : null,
  });
  propose(context, {
    ...{ title: "Enter a field visit", verb: "Enter the visit", done: "Visit entered." },
    fields: [
      h("p", { class: "note wide" }, `${channel.name} of ${sid}. Times are in ${context.zone.name}.`),
      [
        field("The visit began", at),
        field("It ended", until),
        field(`True value${unit}`, reference),
        field(`The sensor read${unit}`, found),
        reset,
        disturbed,
      ],
    ],
    acts: () => [{ route: "visits", body: { sid, at: iso(at.time), ...shaping(channel), ...facts() } }],
  });
}

/** @param {Context} context @param {Stretch} stretch @param {"approvals" | "reopenings"} route */
export function approve(context, stretch, route) {
  const { name, corrects, corrected } = stretch.channel;
  const own = [corrects, name, corrected].filter(Boolean);
  const reach = choice(
    [
      ["channel", own.join(" and ")],
      ["device", `All channels of ${stretch.sid}`],
      ["all", "All devices"],
    ],
    "channel",
  );
  const [flagged, pending] = [
    tick("Although flagged stretches are open", false),
    tick("Although late data waits", false),
  ];
  const what = () => ({ channel: { channels: own }, device: {}, all: { sid: null, all: true } })[reach.value];
  const leave = () =>
    route === "approvals" ? { allow_flagged: flagged.box.checked, allow_pending: pending.box.checked } : {};
  const words =
    route === "approvals"
      ? {
          title: "Approve this range",
          verb: "Approve",
          done: "Approved.",
          effect: "Its numbers stay as they are now, until it is reopened.",
        }
      : {
          title: "Reopen this range",
          verb: "Reopen",
          done: "Reopened.",
          effect: "It becomes provisional, and can be edited again.",
        };
  propose(context, {
    ...words,
    fields: [about(context, stretch), field("Of", reach), route === "approvals" && [flagged, pending]],
    acts: () => [{ route, body: { ...range(stretch), ...what(), ...leave() } }],
  });
}

/** The way to withdraw an entry, if there is one. @param {Context} context @param {string} sid @param {Entry} entry */
export function withdrawal(context, sid, { kind, id, start, end, channel, commit, label }) {
  const isApproval = kind === "approved" || kind === "outdated";
  if (!context.mayEdit || !(id || commit) || (isApproval && !context.mayApprove)) return null;
  if (isApproval) {
    const own = /** @type {Channel} */ (context.overview.channels.find(({ name }) => name === channel));
    return { label: "Reopen", act: () => approve(context, { sid, channel: own, span: [start, end] }, "reopenings") };
  }
  const note = (/** @type {string} */ text) => h("p", { class: "note wide" }, text);
  async function takeBack() {
    const pieces = id ? [] : await restoring(context, { sid, channel, commit, ...asQuery([start, end]) });
    const fields = [
      note(
        `${channel} of ${sid}, ${period([start, end], context.zone)}: ${label}. It stays on record, without effect.`,
      ),
      pieces.map(({ was, body }) => was && body.verdict !== "clear" && note(`Comes back: ${body.verdict}, ${was}`)),
    ];
    const acts = () => (id ? [{ route: `${kind}s/${id}/void`, body: {} }] : pieces);
    propose(context, { title: "Take this back", verb: "Take back", done: "Taken back.", fields, acts });
  }
  return { label: "Take back", act: () => takeBack().catch((error) => toast(failed(error))) };
}
