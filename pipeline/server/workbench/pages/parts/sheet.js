// What lies over a page: a sheet at its side, and a line at its foot.

import { button, fill, h } from "./dom.js";

const foot = /** @type {HTMLElement} */ (document.getElementById("toast"));
let timer = 0;
/** @type {(() => unknown) | undefined} */
let undoing;

/** Opens a sheet. Its `signal` ends when it closes. @param {string} title @param {...Child} content */
export function sheet(title, ...content) {
  const closing = new AbortController();
  const close = button("×", () => dialog.close(), { class: "quiet", "aria-label": "Close" });
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("div", {}, h("header", {}, h("h2", {}, title), close), content),
  );
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  dialog.onmousedown = (event) => event.target === dialog && dialog.close();
  addEventListener("hashchange", () => dialog.close(), { signal: closing.signal });
  document.body.append(dialog);
  dialog.showModal();
  return { close: () => dialog.close(), signal: closing.signal };
}

/** Says what was done, and offers to take it back. @param {Child} text @param {() => unknown} [undo] */
export function toast(text, undo) {
  const dismiss = () => {
    fill(foot);
    undoing = undefined;
  };
  if (!text) return dismiss();
  undoing = undo;
  const close = button("×", dismiss, { "aria-label": "Dismiss" });
  fill(foot, h("span", {}, text), undo && button("Take back", takeBack, { key: "u" }), close);
  clearTimeout(timer);
  timer = setTimeout(dismiss, 30_000);
}

export function takeBack() {
  const undo = undoing;
  undoing = undefined;
  undo?.();
}
