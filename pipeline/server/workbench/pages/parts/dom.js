// Making elements. Whatever is given as a string stays text.

/**
 * An element. Its `properties` are set as such, but for those with a dash and `role`, which are attributes.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, unknown>} properties
 * @param {...Child} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  fill(element, ...children);
  for (const [name, value] of Object.entries(properties)) {
    if (!name.includes("-") && name !== "role")
      Object.assign(element, { [name === "class" ? "className" : name]: value });
    else if (value != null) element.setAttribute(name, String(value));
  }
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  /** @type {(child: Child) => (Node | string)[]} */
  const flat = (child) => (Array.isArray(child) ? child.flatMap(flat) : child ? [child] : []);
  element.replaceChildren(...flat(children));
}

/** @param {string} label @param {() => unknown} onclick @param {{key?: string} & Record<string, unknown>} more */
export function button(label, onclick, { key, ...more } = {}) {
  const hint = key && h("kbd", { "aria-hidden": true }, key);
  return h("button", { type: "button", onclick, "aria-keyshortcuts": key, ...more }, label, hint);
}

/** With an `id`, the control keeps the focus when its page is made anew. @param {string} label @param {HTMLElement} control */
export function field(label, control, id = "") {
  if (id) control.id = id;
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => unknown} changed */
export function tick(label, checked, changed = () => {}) {
  const box = h("input", { type: "checkbox", checked, onchange: () => changed(box.checked) });
  return Object.assign(h("label", { class: "tick" }, box, label), { box });
}

/**
 * A choice among values, each a word or a pair of a value and its label.
 * @param {(string | string[])[]} options @param {string} value @param {(value: string) => unknown} changed
 */
export function choice(options, value, changed = () => {}) {
  const each = options.map((one) => (typeof one === "string" ? [one] : one));
  const listed = each.map(([own, label]) => h("option", { value: own }, label ?? own));
  const select = h("select", { value, onchange: () => changed(select.value) }, listed);
  return select;
}

/** @param {string[]} heads @param {Child[][]} rows */
export function table(heads, rows) {
  const head = h("tr", {}, ...heads.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scrolls", tabIndex: 0 }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** The server's words, with what stands between backticks as code. @param {string} text */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

/** @param {string} text */
export const loading = (text = "Loading…") => h("p", { class: "state loading", role: "status" }, text);

/** @param {string} title @param {...Child} more */
export const empty = (title, ...more) => h("div", { class: "state" }, h("h2", {}, title), h("p", {}, more));

/** @param {unknown} error @param {() => unknown} [retry] */
export function failed(error, retry) {
  const text = error instanceof Error ? error.message : String(error);
  return h("div", { class: "failed", role: "alert" }, h("p", {}, prose(text)), retry && button("Try again", retry));
}

/**
 * A function that fills an element with what `make` gives, or with its failure. A later call cancels an earlier one.
 * @param {HTMLElement} element @param {AbortSignal} within @param {(signal: AbortSignal) => Promise<Child>} make
 */
export function filler(element, within, make, waiting = "Loading…") {
  let latest = new AbortController();
  return async function again() {
    latest.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([within, latest.signal]);
    if (!element.firstChild) fill(element, loading(waiting));
    element.ariaBusy = "true";
    const made = await make(signal).catch((error) => failed(error, again));
    if (signal.aborted) return;
    fill(element, made);
    element.ariaBusy = "false";
  };
}

/** @param {() => unknown} act @param {number} wait */
export function debounced(act, wait) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, wait);
  };
}

/** Only decimals are rounded away, so that a counter keeps its last digits. @param {number | null | undefined} value */
export function number(value, digits = 6) {
  if (value == null) return "none";
  return String(Math.abs(value) < 10 ** digits ? +value.toPrecision(digits) : Math.round(value));
}

/** @param {number} n @param {string} noun */
export const counted = (n, noun, plural = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
