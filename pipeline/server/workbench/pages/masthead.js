// The top of every page: where we are, in whose name, in which zone, and as of which commit.

import { button, choice, field, filler, h, table, tick } from "./parts/dom.js";
import { api, ask, changed, go, here, link, spelled } from "./parts/http.js";
import { sheet } from "./parts/sheet.js";
import { askName, knownName } from "./parts/signing.js";
import { clock, DAY, iso, parsed, UTC } from "./parts/time.js";

/** @type {Record<string, string>} */
export const PAGES = { todo: "To do", series: "Series", checks: "Checks", network: "Network", data: "Data" };
const KEYS = {
  "1 to 5": "Go to a page",
  "j k": "The next or the previous thing to do",
  "a r x": "Accept, reject, or clear the reviews",
  "c v p": "Correct, enter a visit, or approve",
  u: "Take back what was just recorded",
  "← → + −": "Pan and zoom. So do Shift with a drag, and the wheel.",
  "s z Esc": "Select all that is in view, zoom to the selection, or drop it",
  ", . e": "Step from reading to reading, and explain one",
};

/** The zone in which the dataset's days begin, UTC, and this browser's. @param {Overview} overview @returns {Zone[]} */
export function zonesOf({ zone }) {
  const zones = [zone, UTC, { name: Intl.DateTimeFormat().resolvedOptions().timeZone, offset: null }];
  return zones.filter(({ name }, at) => zones.findIndex((each) => each.name === name) === at);
}

export function shortcuts() {
  sheet(
    "Keys",
    table(
      ["Key", "Does"],
      Object.entries(KEYS).map(([keys, does]) => [h("kbd", {}, keys), does]),
    ),
  );
}

/** @param {Session} session @param {Context | null} context */
export function masthead(session, context) {
  const brand = h(
    "a",
    { class: "brand", href: "#" },
    h("img", { src: "pages/icon.svg", alt: "" }),
    session.project ?? "sensorlake",
  );
  if (!session.role) return h("div", { class: "masthead" }, brand);
  const { dataset, page, params } = here();
  const datasets = choice(session.datasets, dataset, (name) =>
    location.assign(link(page, { as_of: null, unmask: null }, name)),
  );
  datasets.ariaLabel = "Dataset";
  const tabs = Object.entries(PAGES).map(([name, title]) => {
    const tab = h("a", { href: link(name), "data-page": name, "aria-current": name === page ? "page" : null }, title);
    // The series in view goes along, as the address has it by then.
    tab.onclick = () => {
      const carried = ["sid", "channel", "from", "to"].map((key) => [key, here().params.getAll(key)]);
      tab.href = link(name, name === "todo" || page === "todo" || page === "data" ? {} : Object.fromEntries(carried));
    };
    return tab;
  });
  const isPast = params.get("as_of") && page !== "todo" && page !== "checks";
  return [
    h("div", { class: "masthead" }, brand, datasets, h("nav", {}, tabs), context && tools(context)),
    isPast &&
      h(
        "p",
        { class: "past" },
        `This is the lake as of ${pastOf(context)}. `,
        h("a", { href: "#", onclick: toPresent }, "Back to the present"),
      ),
  ];
}

/** @param {Event} event */
function toPresent(event) {
  event.preventDefault();
  go({ as_of: null });
}

/** @param {Context | null} context */
function pastOf(context) {
  const when = context?.overview.committed;
  return when ? `commit ${context.overview.commit}, ${clock(when, context.zone)}` : here().params.get("as_of");
}

/** @param {Context} context */
function tools(context) {
  const { session, overview, zone, params } = context;
  const zones = choice(
    zonesOf(overview).map(({ name }) => name),
    zone.name,
    (zone) => go({ zone }),
  );
  Object.assign(zones, { id: "zone", ariaLabel: "Time zone" });
  const leave = () => ask("api/v1/session", { method: "DELETE" }).then(() => location.reload());
  const isUnmasked = Boolean(params.get("unmask"));
  return h(
    "div",
    { class: "tools" },
    zones,
    button(`Commit ${overview.commit}`, () => history(context), { class: "quiet", title: "See the lake as it was" }),
    session.unmask && (overview.masked || isUnmasked) && tick("Unmask", isUnmasked, (unmask) => go({ unmask })),
    session.dagster_url && h("a", { href: session.dagster_url, title: "Runs, backfills and lineage" }, "Dagster"),
    session.user
      ? button(`Sign out ${session.user}`, leave, { class: "quiet" })
      : button(knownName(session) ?? "Your name", askName, { class: "quiet" }),
    button("?", shortcuts, { class: "quiet keyed", "aria-label": "Keys" }),
  );
}

/** Offers the latest commits that people signed or that brought files, and any other by its number. @param {Context} context */
function history({ dataset, overview, zone }) {
  const [input, list] = [h("input", { required: true, placeholder: "A commit, a time or a release" }), h("div")];
  const form = h("form", {}, field("As of", input), h("div", { class: "bar" }, h("button", {}, "Show")));
  const { signal } = sheet("The lake as it was", form, list);
  /** @param {string | number} as_of */
  const then = (as_of) => (["todo", "checks"].includes(here().page) ? link("series", { as_of }) : changed({ as_of }));
  form.onsubmit = (event) => {
    event.preventDefault();
    const time = parsed(input.value, zone);
    location.assign(then(Number.isNaN(time) ? input.value.trim() : iso(time)));
  };
  filler(list, signal, async () => {
    const from = iso((overview.committed ?? 0) - 30 * DAY);
    /** @type {{commit: number, ts: string, kind: string, by: string | null, reason: string | null}[]} */
    const commits = await ask(api(dataset, `tables/commits${spelled({ from, format: "json" })}`), { signal });
    // What a commit brings shows once it has been computed, which the commits after it do.
    const causes = commits.filter(({ kind }) => !["refine", "aggregate", "close", "inputs"].includes(kind));
    const rows = causes
      .slice(-40)
      .reverse()
      .map(({ commit, ts, kind, by, reason }) => [
        clock(Math.floor(Date.parse(ts) / 1000) * 1000, zone),
        by ? `${kind}, by ${by}: ${reason}` : kind,
        h("a", { href: then(commit - 1), class: "move" }, "Just before"),
      ]);
    return table(["When", "What", ""], rows);
  })();
}
