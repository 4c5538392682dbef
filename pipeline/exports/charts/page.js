// What every chart of a page shares: the page's data, times, and the look.
/** @import { Look } from "./shapes" */

/** An element that the template always has. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const embedded = (id) => JSON.parse(byId(id).textContent);

/** @type {Look} */
export const LOOK = embedded("look");

/** @type {Partial<Plotly.Config>} */
export const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "autosize",
  displayModeBar: matchMedia("(hover: hover)").matches && "hover",
  modeBarButtons: [["zoom2d", "pan2d", "toImage"]],
};

/** Plotly reads tags in its labels, so names and reasons are escaped once more. @param {string} text */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Plotly breaks no lines itself, and a long one would run off a phone. @param {string[]} lines */
export function tooltip(lines) {
  const wrapped = lines.flatMap((line) => line.match(/\S.{0,27}(?=\s|$)|\S{28}/gu) ?? []);
  return wrapped.map(plain).join("<br>");
}

/** As text without a zone, Plotly shows a time as it is, wherever the reader sits. @param {number} ms */
export function utc(ms) {
  const whole = Math.floor(ms);
  return new Date(whole).toISOString().slice(0, -1) + String(Math.floor((ms - whole) * 1000)).padStart(3, "0");
}

/** To the minute, or as much finer as it takes. @param {number} ms */
export const spelled = (ms) =>
  utc(ms)
    .replace("T", " ")
    .replace(/(:00)?\.0+$|0+$/, "");

/** @param {number} height @returns {Partial<Plotly.Layout>} */
export function baseLayout(height) {
  return {
    height,
    margin: { l: 44, r: 12, t: 30, b: 44 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: LOOK.muted },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "closest",
    hoverlabel: { bgcolor: LOOK.ink, bordercolor: LOOK.ink, font: { color: "white", size: 12 }, align: "left" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant", tracegroupgap: 0 },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: LOOK.raw, activecolor: LOOK.ink },
  };
}

/** @param {Partial<Plotly.LayoutAxis>} more @returns {Partial<Plotly.LayoutAxis>} */
export const axis = (more) => ({ gridcolor: LOOK.grid, zeroline: false, automargin: true, ...more });

/** Words in place of a blank panel. @param {string} text @param {number} y @returns {Partial<Plotly.Annotations>} */
export const notice = (text, y) => ({
  text,
  xref: "paper",
  yref: "paper",
  x: 0.5,
  y,
  yanchor: "middle",
  showarrow: false,
});

/**
 * Keeps touches from Plotly, which would zoom on a swipe. A tap still reaches it, as a click.
 * @param {HTMLElement} element
 */
export function letSwipesScroll(element) {
  element.addEventListener("touchstart", (touch) => touch.stopPropagation(), { capture: true, passive: true });
}
