// Recording something: first what it would move, then the act, and then a way to take it back.

import { debounced, failed, field, fill, filler, h } from "./dom.js";
import { api, ask } from "./http.js";
import { gist, moves, unfinished } from "./moves.js";
import { sheet, toast } from "./sheet.js";
import { signer } from "./signing.js";
import { localised } from "./time.js";

const VOIDABLE = ["corrections", "visits", "approvals", "reopenings", "device_events"];
/** The notes that have just been shown, and needn't be again. @type {string[]} */
let previewed = [];

/**
 * What each act would move. If that takes a while, `meanwhile` is given their first days.
 * @param {Context} context @param {Act[]} acts @param {AbortSignal} signal @param {(tried: Recorded[]) => void} meanwhile
 */
export async function rehearse(context, acts, signal, meanwhile) {
  const glimpses = await Promise.all(acts.map((act) => dryRun(context, act, signal, true)));
  if (glimpses.some((each) => each.is_partial) && !signal.aborted) meanwhile(glimpses);
  return Promise.all(glimpses.map((each, at) => (each.is_partial ? dryRun(context, acts[at], signal, false) : each)));
}

/** @param {Context} context @param {Act} act @param {AbortSignal} signal @param {boolean} glimpse @returns {Promise<Recorded>} */
async function dryRun({ dataset, params, zone }, { route, body }, signal, glimpse) {
  const dry = { by: "a preview", reason: "a preview", dry_run: true, glimpse, unmask: Boolean(params.get("unmask")) };
  /** @type {Recorded} */
  const tried = await ask(api(dataset, route), { body: { ...body, ...dry }, signal }).catch((error) => {
    throw new Error(localised(error.message, zone));
  });
  previewed = tried.notes;
  return { ...tried, notes: tried.notes.map((note) => localised(note, zone)) };
}

/**
 * The reviews that make a range stand as it did before a commit, or as it does now. Leaving the page cancels nothing.
 * @param {Context} context @param {Query} range @returns {Promise<(Act & {was: string | null})[]>}
 */
export async function restoring(context, range) {
  /** @type {{reviews: (Fields & {was: string | null})[]}} */
  const { reviews } = await context.ask("restoring", range, { signal: undefined });
  return reviews.map(({ was, ...body }) => ({ route: "reviews", body, was }));
}

/**
 * Records acts, one after the other, and says whether it did. The pages then catch up.
 * @param {Context} context @param {string} done What to say afterwards.
 * @param {(Act & {was?: string | null})[]} acts @param {string} reason
 */
export async function record(context, done, acts, reason, mayUndo = true) {
  const by = await signer(context.session);
  if (!by) return false;
  const [undoing, notes] = /** @type {[Act[], string[]]} */ ([[], []]);
  let nRecorded = 0;
  toast(h("span", { class: "loading" }, "Recording, and recomputing what follows…"));
  try {
    for (const { route, body, was } of acts) {
      const range = /** @type {Query} */ ({ sid: body.sid, channel: body.channels, from: body.start, to: body.end });
      if (mayUndo && route === "reviews") undoing.unshift(...(await restoring(context, range)));
      /** @type {Recorded} */
      const recorded = await ask(api(context.dataset, route), {
        body: { ...body, by, reason: was ? `${reason}; ${was}` : reason },
      });
      nRecorded++;
      if (mayUndo && VOIDABLE.includes(route))
        undoing.unshift(...recorded.ids.map((id) => ({ route: `${route}/${id}/void`, body: {} })));
      notes.push(...recorded.notes.filter((note) => !previewed.includes(note)));
    }
  } catch (error) {
    toast(null);
    if (!nRecorded || !(error instanceof Error)) throw error;
    // Only reviews come in parts, and one that is recorded twice stands as it did once.
    throw new Error(`It stopped after ${nRecorded} of ${acts.length} parts. Try again to finish it. ${error.message}`);
  } finally {
    dispatchEvent(new Event("recorded"));
  }
  const undo = () =>
    record(context, "Taken back.", undoing, "taken back", false).catch((error) => toast(failed(error, undo)));
  toast([done, localised(notes.join(" "), context.zone)].join(" "), undoing.length ? undo : undefined);
  return true;
}

/**
 * Opens a form that shows what its acts would move, and records them only once it has.
 * @param {Context} context
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.verb What its button says.
 * @param {string} form.done
 * @param {() => Act[]} form.acts
 * @param {Child} [form.fields]
 * @param {string} [form.reason]
 * @param {string} [form.effect] What it does, if that is not to move numbers.
 */
export function propose(context, { title, verb, done, acts, fields, reason = "", effect }) {
  const why = h("input", { value: reason, required: true, pattern: ".*\\S.*", name: "reason", autocomplete: "on" });
  const [given, preview, trouble] = [h("div", { class: "fields" }, fields), h("div", { class: "preview" }), h("div")];
  const confirm = h("button", { class: "primary", disabled: true }, verb);
  const form = h("form", {}, given, field("Reason", why), trouble, h("div", { class: "bar" }, confirm), preview);
  const { close, signal } = sheet(title, form);
  let shown = "";
  /** @param {Recorded[]} tried */
  const told = (tried) => [
    tried.length > 1 &&
      h("p", { class: "note" }, `This has ${tried.length} parts. Each is shown as if it were the only one.`),
    tried.map((each) => [h("p", { class: "lead" }, effect ?? gist(each)), moves(each, context)]),
  ];
  const load = filler(
    preview,
    signal,
    async (signal) => {
      if (given.querySelector(":invalid")) return h("p", { class: "note" }, "Fill this in to see what it would move.");
      const wanted = acts();
      const tried = await rehearse(context, wanted, signal, (first) => fill(preview, unfinished(told(first))));
      if (!signal.aborted && JSON.stringify(wanted) === JSON.stringify(acts())) {
        shown = JSON.stringify(wanted);
        confirm.disabled = false;
      }
      return told(tried);
    },
    "Working out what it would move…",
  );
  const soon = debounced(load, 250);
  given.oninput = () => {
    confirm.disabled = true;
    preview.ariaBusy = "true";
    soon();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.inert || shown !== JSON.stringify(acts())) return;
    form.inert = true;
    fill(trouble, h("p", { class: "state loading", role: "status" }, "Recording, and recomputing what follows…"));
    try {
      if (await record(context, done, acts(), why.value.trim())) close();
      fill(trouble);
    } catch (error) {
      // A sheet that was closed meanwhile can't tell.
      if (signal.aborted) toast(failed(error));
      fill(trouble, failed(error));
    }
    form.inert = false;
  };
  const first = /** @type {HTMLInputElement} */ (given.querySelector("input:invalid") ?? why);
  first.focus();
  first.select();
  load();
}
