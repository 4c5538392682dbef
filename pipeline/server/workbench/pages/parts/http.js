// Asking the server, and the addresses of the pages.

/** What stays as it is from page to page. */
const KEPT = ["zone", "as_of", "unmask"];

/** @param {Query} query */
export function spelled(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().flatMap((one) => (one == null || one === "" || one === false ? [] : [[name, String(one)]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string} dataset @param {string} route */
export const api = (dataset, route) => `api/v1/datasets/${encodeURIComponent(dataset)}/${route}`;

/**
 * The server's answer. A refusal is thrown, in its words.
 * @param {string} url @param {{body?: Fields, method?: string, signal?: AbortSignal}} options
 */
export async function reach(url, { body, method = body ? "POST" : "GET", signal } = {}) {
  const sent = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const answer = await fetch(url, { method, signal, ...sent }).catch(() => {
    throw new Error("The server doesn't answer. See that `sensorlake serve` is still running.");
  });
  if (answer.ok) return answer;
  const { error } = await answer.json().catch(() => ({}));
  if (answer.status === 401 && !url.endsWith("session")) dispatchEvent(new HashChangeEvent("hashchange"));
  throw new Error(error ?? `The server answered ${answer.status}.`);
}

/** @param {Parameters<typeof reach>} given */
export const ask = async (...given) => (await reach(...given)).json();

/** Where the address says that we are: `#/dataset/page?params`. */
export function here() {
  const address = new URL(location.hash.slice(1), "http://page");
  const [, dataset, page] = address.pathname.split("/").map(decodeURIComponent);
  return { dataset, page: page || "todo", params: address.searchParams };
}

/** The address of a page. @param {string} page @param {Query} query */
export function link(page, query = {}, dataset = here().dataset) {
  const kept = Object.fromEntries(KEPT.map((name) => [name, here().params.get(name)]));
  return `#/${encodeURIComponent(dataset)}/${page}${spelled({ ...kept, ...query })}`;
}

/** The address of this view, with some things changed. @param {Query} query */
export function changed(query) {
  const { page, params } = here();
  return link(page, { ...Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)])), ...query });
}

/** Keeps the address true to the view, without a step in the browser's history. @param {Query} query */
export const remember = (query) => history.replaceState(null, "", changed(query));

/** @param {Query} query */
export const go = (query) => location.assign(changed(query));
