// The page on which a channel's checks are tried on its chart, and saved.

import { button, choice, counted, debounced, failed, field, fill, filler, h, loading, prose } from "./parts/dom.js";
import { go, remember } from "./parts/http.js";
import { chosen, lately, pickers } from "./parts/pickers.js";
import { sheet, toast } from "./parts/sheet.js";
import { signer } from "./parts/signing.js";
import { asQuery, spanIn } from "./parts/time.js";
import { viewer } from "./parts/viewer.js";

/**
 * @typedef {Record<string, Fields>} Checks By name, each one's options. `check` is its kind.
 * @typedef {{checks: Checks, kinds: Record<string, {about: string, needs: string[]}>}} Present
 * @typedef {{name: string, options: Fields, why: string, n_readings: number, n_stretches: number, status: string}} Suggested
 */

/** @param {Context} context */
export async function checks(context) {
  const series = chosen(context);
  const bar = h(
    "div",
    { class: "bar" },
    pickers(context.overview, series, (query) => go({ ...query, ...("channel" in query && { draft: null }) })),
  );
  /** @type {Present | Error} */
  const present = await context.ask("checks", series).catch((error) => error);
  if (present instanceof Error) return [bar, failed(present)];
  const { checks: saved, kinds } = present;
  const [cards, advice, foot] = [h("div", { class: "cards" }), h("div"), h("div", { class: "bar selection" })];
  /** By name, the options that differ from the saved ones, or null for a check that is to go. @type {Record<string, Fields | null>} */
  const edits = JSON.parse(context.params.get("draft") ?? "{}");
  /** @type {Record<string, HTMLElement>} */
  const counts = {};
  const draft = () =>
    /** @type {[string, Fields][]} */ (Object.entries({ ...saved, ...edits }).filter(([, options]) => options));
  const submit = button("Save…", () => save(context, series.channel, edits, saved), { class: "primary" });

  /** @type {NonNullable<Layer["get"]>} */
  async function tried(query, signal) {
    /** @type {{line: Line, now: Record<string, number>, then: Record<string, number>}} */
    const { line, now, then } = await context.ask("checks/trial", query, { body: { edits }, signal });
    for (const [name, count] of Object.entries(counts)) {
      const were =
        name in edits && name in saved ? `, where it now flags ${(now[name] ?? 0).toLocaleString("en")}` : "";
      fill(count, `Flags ${counted(then[name] ?? 0, "reading")} in view${were}.`);
    }
    submit.disabled = false;
    return line;
  }
  const view = viewer(context, {
    range: spanIn(context.params) ?? lately(context.overview, series.sid),
    layers: () => [{ name: series.channel, look: "main", query: series, get: tried }],
    moved: (range) => remember(asQuery(range)),
    limits: () =>
      draft().flatMap(([, { check, suspect, fail }]) =>
        check === "range"
          ? [suspect, fail].flatMap((bounds, at) =>
              Array.isArray(bounds) ? bounds.map((y) => ({ y, flag: 3 + at })) : [],
            )
          : [],
      ),
  });
  const soon = debounced(view.load, 300);

  /** @param {string} name @param {Fields | null} options */
  function edit(name, options) {
    if (JSON.stringify(options) === JSON.stringify(saved[name] ?? null)) delete edits[name];
    else edits[name] = options;
    submit.disabled = true;
    footer();
    soon();
  }
  function footer() {
    const names = Object.keys(edits);
    remember({ ...series, draft: names.length ? JSON.stringify(edits) : null });
    if (!names.length)
      return fill(
        foot,
        h("span", { class: "note" }, "Move a limit, and the chart shows the flags that it would give."),
      );
    fill(
      foot,
      h("span", {}, `Not saved: ${names.join(", ")}.`),
      context.mayEdit && submit,
      button("Discard", () => go({ draft: null }), { class: "quiet" }),
    );
  }
  /** @param {[string, Fields | null][]} changes */
  function put(changes) {
    for (const change of changes) edit(...change);
    const names = draft().map(([name]) => name);
    const add = choice(
      [["", "Add a check…"], ...Object.keys(kinds).filter((kind) => !names.includes(kind) && kind !== "climatology")],
      "",
      (kind) => put([[kind, { check: kind }]]),
    );
    add.ariaLabel = "Add a check";
    const each = draft().map(([name, options]) => {
      counts[name] = h("p", { class: "count" });
      const kind = kinds[String(options.check)];
      const head = h(
        "header",
        {},
        h("h2", {}, name),
        kind && button("Remove", () => put([[name, null]]), { class: "quiet" }),
      );
      const about = h(
        "p",
        { class: "note" },
        prose(kind?.about ?? "A check of your own. The settings file has its limits."),
      );
      return h(
        "section",
        { class: "card", "aria-label": name },
        head,
        about,
        kind && limits(options, kind.needs, (changed) => edit(name, changed)),
        counts[name],
      );
    });
    fill(cards, each, h("div", { class: "card adding" }, add));
  }

  const suggest = filler(
    advice,
    context.signal,
    async (signal) => {
      /** @type {{checks: Suggested[], notes: string[]}} */
      const found = await context.ask("checks/suggested", series, { signal });
      /** @param {Suggested[]} some */
      const take = (some) => put(some.map(({ name, options }) => [name, { check: name, ...options }]));
      const fresh = found.checks.filter(({ status }) => status === "new" || status === "updated");
      const rows = found.checks.map((each) => {
        const reach = ` It flags ${counted(each.n_readings, "reading")} of all devices, in ${counted(each.n_stretches, "stretch", "stretches")}.`;
        const way =
          each.status === "same"
            ? h("span", { class: "note" }, "Set already")
            : button("Try", () => take([each]), { "aria-label": `Try ${each.name}` });
        return h(
          "div",
          { class: "advice" },
          h("p", {}, h("b", {}, each.name), ": ", prose(each.why), ".", h("small", {}, reach)),
          way,
        );
      });
      return [
        rows,
        found.notes.map((note) => h("p", { class: "note" }, prose(note))),
        fresh.length > 1 && button("Try all", () => take(fresh), { class: "primary" }),
      ];
    },
    "Studying the history…",
  );
  const study = () => {
    fill(advice);
    suggest();
  };
  if (!Object.keys(saved).length) study();
  else
    fill(
      advice,
      h("p", { class: "note" }, "Limits can be learned from this channel's history and its reviews."),
      button("Suggest checks", study),
    );
  put([]);
  footer();
  context.keys = view.keys;
  return [
    bar,
    h(
      "div",
      { class: "beside" },
      h("section", { class: "card pinned" }, view.element, foot),
      h("div", {}, h("section", { class: "card" }, h("h2", {}, "Suggested"), advice), cards),
    ),
  ];
}

/** A box for each option. What is no JSON, such as `6h`, is a word. @param {Fields} options @param {string[]} needs @param {(options: Fields) => void} changed */
function limits(options, needs, changed) {
  let latest = options;
  /** @param {unknown} value @param {string} label */
  const box = (value, label) =>
    h("input", {
      value: value == null ? "" : typeof value === "string" ? value : JSON.stringify(value),
      "aria-label": label,
      autocomplete: "off",
    });
  /** @param {HTMLInputElement} input */
  function read({ value }) {
    try {
      return JSON.parse(
        value
          .trim()
          .replace(/^(-?)\./, "$10.")
          .replace(/^(?!-?[1-9]\d{0,2},\d{3}$)(-?\d+),(\d+)$/, "$1.$2"),
      );
    } catch {
      return value.trim() || null;
    }
  }
  const names = [...new Set(["suspect", "fail", ...needs, ...Object.keys(options)])].filter((name) => name !== "check");
  const fields = names.map((name) => {
    const isPair = options.check === "range" && (name === "suspect" || name === "fail");
    const given = /** @type {unknown[] | undefined} */ (options[name]);
    const boxes = isPair ? ["from", "to"].map((edge, at) => box(given?.[at], `${name} ${edge}`)) : [box(given, name)];
    function oninput() {
      const values = boxes.map(read);
      latest = { ...latest, [name]: isPair ? values : values[0] };
      if (values.every((value) => value == null)) delete latest[name];
      changed(latest);
    }
    return field(isPair ? `${name} outside` : name, h("div", { class: "span", oninput }, boxes));
  });
  return h("div", { class: "fields" }, fields);
}

/** @param {Context} context @param {string} channel @param {Record<string, Fields | null>} edits @param {Checks} seen */
function save(context, channel, edits, seen) {
  const [why, trouble] = [h("input", { required: true, pattern: ".*\\S.*", autofocus: true }), h("div")];
  const lines = Object.entries(edits).map(([name, options]) => {
    const limits = Object.entries(options ?? {}).flatMap(([key, value]) =>
      key === "check" ? [] : [`${key} ${JSON.stringify(value)}`],
    );
    return h("p", {}, h("b", {}, name), `: ${options ? limits.join(", ") : "removed"}`);
  });
  const reach = `This holds for \`${channel}\` of every device, in the past too. It goes into \`sensorlake.yaml\`, and on record in your name. An approval whose numbers it moves becomes outdated.`;
  const form = h(
    "form",
    {},
    lines,
    h("p", { class: "note" }, prose(reach)),
    field("Reason", why),
    trouble,
    h("div", { class: "bar" }, h("button", { class: "primary" }, "Save")),
  );
  const { close, signal } = sheet("Save these checks", form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const by = await signer(context.session);
    if (!by) return;
    form.inert = true;
    fill(trouble, loading("Saving, and judging all readings anew…"));
    try {
      await context.ask("checks", { channel }, { body: { edits, seen, by, reason: why.value.trim() } });
      close();
      toast("Saved. All readings have been judged anew.");
      remember({ draft: null });
      dispatchEvent(new Event("recorded"));
    } catch (error) {
      if (signal.aborted) toast(failed(error));
      fill(trouble, failed(error));
      form.inert = false;
    }
  };
}
