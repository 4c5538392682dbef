// Shows the page that the address names, and hands it the keys.

import { checks } from "./checks.js";
import { data } from "./data.js";
import { masthead, PAGES, shortcuts, zonesOf } from "./masthead.js";
import { network } from "./network.js";
import { empty, failed, fill, h, loading, prose } from "./parts/dom.js";
import { ask, here, link, remember, spelled } from "./parts/http.js";
import { takeBack } from "./parts/sheet.js";
import { signIn } from "./parts/signing.js";
import { series } from "./series.js";
import { todo } from "./todo.js";

/** @type {Record<string, (context: Context) => Child | Promise<Child>>} */
const MAKERS = { todo, series, checks, network, data };
const [top, main] = ["top", "page"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
let visit = new AbortController();
/** @type {Context | null} */
let shown = null;

async function show() {
  visit.abort();
  visit = new AbortController();
  const [{ signal }, focused] = [visit, document.activeElement?.id];
  main.ariaBusy = "true";
  shown = null;
  const content = await page(signal).catch((error) => failed(error, show));
  if (signal.aborted) return;
  fill(main, content);
  main.ariaBusy = "false";
  if (focused) document.getElementById(focused)?.focus();
}

/** @param {AbortSignal} signal */
async function page(signal) {
  /** @type {Session} */
  const session = await ask("api/v1/session", { signal });
  if (session.role && !here().dataset) history.replaceState(null, "", link("todo", {}, session.datasets[0]));
  // The address may come from someone who has the right.
  if (session.role && !session.unmask) remember({ unmask: null });
  const { dataset, page, params } = here();
  if (!session.role || !top.querySelector("nav")) fill(top, masthead(session, null));
  if (!session.role) return signIn(show);
  const pinned = {
    as_of: page === "todo" || page === "checks" ? null : params.get("as_of"),
    unmask: params.get("unmask"),
  };
  /** @type {Context["ask"]} */
  const asking = (route, query, options) =>
    ask(`workbench/${encodeURIComponent(dataset)}/${route}${spelled({ ...pinned, ...query })}`, { signal, ...options });
  /** @type {Overview} */
  const overview = await asking("overview").catch((error) => {
    // It is the way to another dataset or commit.
    if (!signal.aborted) fill(top, masthead(session, null));
    throw error;
  });
  const zones = zonesOf(overview);
  const role = pinned.as_of ? "viewer" : session.role;
  shown = {
    ...{ session, dataset, overview, params, signal, ask: asking, keys: {}, refresh: show },
    ...{ mayEdit: role !== "viewer", mayApprove: role === "approver" },
    zone: zones.find((zone) => zone.name === params.get("zone")) ?? zones[0],
  };
  fill(top, masthead(session, shown));
  document.title = `${PAGES[page] ?? page} · ${dataset} · sensorlake`;
  if (!MAKERS[page]) return empty("There is no such page", "Choose one above.");
  if (page !== "todo" && !overview.devices.length) {
    return empty("No readings yet", prose("Put the loggers' files in the inbox, and run `sensorlake run`."));
  }
  if (["series", "checks"].includes(page) && overview.channels.every(({ isText }) => isText)) {
    return empty("Nothing to draw", "All channels are text. ", h("a", { href: link("data") }, "Data"), " has them.");
  }
  if (page === "todo") fill(main, loading("Looking at the lake…"));
  return MAKERS[page](shown);
}

/** Brings the page up to date, if the lake has moved on. After an edit, a failure to do so shows. @param {Event} event */
async function catchUp({ type }) {
  const context = shown;
  const overview = await context?.ask("overview").catch(() => null);
  if (!context || context !== shown || !overview) return type === "recorded" && show();
  if (overview.commit === context.overview.commit) return;
  // In place, since the parts of the page hold on to it.
  Object.assign(context.overview, overview);
  fill(top, masthead(context.session, context));
  await context.refresh();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const takers = `select, input:not([type=checkbox])${event.key.startsWith("Arrow") ? ", .scrolls, pre" : ""}`;
  const isTaken = event.target instanceof Element && event.target.matches(takers);
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const pages = Object.keys(PAGES).map((name, at) => [
    at + 1,
    () => top.querySelector(`nav a[data-page=${name}]`)?.dispatchEvent(new MouseEvent("click")),
  ]);
  const act = { ...Object.fromEntries(pages), u: takeBack, "?": shortcuts, ...shown?.keys }[event.key];
  // A key that is held down would judge one stretch after another, unseen.
  if (!act || (event.repeat && /^[a-z]$/.test(event.key) && !"jk".includes(event.key))) return;
  event.preventDefault();
  act();
}

addEventListener("hashchange", show);
addEventListener("keydown", press);
addEventListener("focus", catchUp);
addEventListener("recorded", catchUp);
addEventListener("named", () => shown && fill(top, masthead(shown.session, shown)));
show();
