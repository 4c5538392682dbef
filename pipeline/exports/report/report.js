import { byId } from "../charts/page.js";
import { showSeries, startSeries } from "./chosen.js";
import { startMap } from "./map.js";
import { drawPositions } from "./positions.js";

/** @param {HTMLElement} button */
async function copy(button) {
  const code = /** @type {Element} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => button.replaceChildren("Copy"), 1500);
}

/** Shows all the rows of a section that have the words in them. @param {HTMLElement} control @param {string} words */
function showRows(control, words) {
  const section = /** @type {HTMLElement} */ (control.closest("section"));
  section.classList.add("unfolded");
  for (const row of section.getElementsByTagName("tr")) {
    row.hidden = !row.querySelector("th") && !row.textContent.toLowerCase().includes(words.toLowerCase());
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches(".unfold")) showRows(target, "");
  if (target.dataset.sid !== undefined) showSeries(target.dataset.sid, target.dataset.channel);
});
document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.matches("[data-filter]")) showRows(target, target.value);
});
await Promise.all([byId("map") && startMap(), byId("series") && startSeries(), byId("positions") && drawPositions()]);
document.body.dataset.ready = "true";
