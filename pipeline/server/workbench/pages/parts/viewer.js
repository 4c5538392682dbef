// A chart with its controls and its legend, which fetches what is in view.

import { chart } from "./chart.js";
import { choice, debounced, fill, filler, h, tick } from "./dom.js";
import { flagged } from "./figure.js";
import { explain } from "./origins.js";
import { extent, ranger } from "./pickers.js";
import { asQuery } from "./time.js";

const COLOURS = { main: "#13715f", corrected: "#2f7de1", raw: "#9aa5b0", filled: "#c2621a", held: "#9457d9" };
const OTHERS = ["#7a8fd6", "#c99a5b", "#c97ba8", "#3fa7c4", "#8fa65a", "#8b7d70"];
const SIGNS = /** @type {Record<string, string>} */ ({ circle: "●", diamond: "◆", "circle-open": "○" });

/**
 * @param {Context} context
 * @param {object} options
 * @param {Span} options.range
 * @param {() => Layer[]} options.layers The first is the one that the chart is about.
 * @param {(range: Span) => void} [options.moved]
 * @param {(span: Span | null) => void} [options.selected] Without it, a drag always pans.
 * @param {(entries: Entry[]) => void} [options.listed]
 * @param {() => Scene["limits"]} [options.limits]
 */
export function viewer(context, { range, layers, moved, selected, listed, limits }) {
  /** @type {Scene} */
  let scene = { range, lines: [], entries: [], limits: [], dropsOutliers: false };
  const [legend, message] = [h("div", { class: "legend" }), h("div", { class: "message" })];
  const mode = choice(
    [
      ["select", "Drag selects"],
      ["pan", "Drag pans"],
    ],
    "select",
  );
  /** @param {Partial<Scene>} changes */
  function draw(changes) {
    scene = { ...scene, ...changes };
    view.draw(scene);
  }

  const load = filler(message, context.signal, async (signal) => {
    const [[start, end], wanted] = [scene.range, layers()];
    // A line runs on beyond the edges, but a trial counts just what is in view.
    const margin = wanted[0].get ? 0 : (end - start) / 20 + context.overview.cadence;
    const within = {
      ...asQuery([start - margin, end + margin]),
      slots: Math.ceil((view.area.clientWidth || 1000) / 2),
    };
    const { sid, channel } = wanted[0].query;
    /** @type {Promise<{entries: Entry[]}>} */
    const recorded = context.ask("entries", { sid, channel, ...within }, { signal });
    const others = wanted.filter(({ look }) => look === "other");
    const fetched = wanted.map(async (layer) => {
      const query = { ...layer.query, ...within };
      /** @type {Line} */
      const line = await (layer.get?.(query, signal) ?? context.ask("line", query, { signal }));
      return {
        ...layer,
        ...line,
        colour: layer.look === "other" ? OTHERS[others.indexOf(layer) % OTHERS.length] : COLOURS[layer.look],
      };
    });
    const [{ entries }, ...lines] = await Promise.all([recorded, ...fetched]);
    if (signal.aborted) return null;
    draw({ lines, entries, limits: limits?.() ?? [] });
    listed?.(entries.filter((entry) => entry.end >= start && entry.start <= end));
    fill(legend, lines.filter((line, at) => !at || line.t.length).map(lineKey), flagged(scene).map(flagKey));
    if (context.overview.channels.find(({ name }) => name === channel)?.isMasked)
      return h("p", {}, "This channel is personal data, and masked.");
    return lines.some((line) => line.t.some((t) => t >= start && t <= end))
      ? null
      : h("p", {}, "No readings in this range.");
  });
  const soon = debounced(() => {
    if (context.signal.aborted) return;
    moved?.(scene.range);
    load();
  }, 50);
  const controls = ranger(
    context,
    range,
    () => extent(context.overview, layers()[0].query.sid),
    (range) => {
      message.ariaBusy = "true";
      draw({ range });
      soon();
    },
  );
  const view = chart(context, {
    move: controls.move,
    select: (span) => selected?.(span),
    selects: () => Boolean(selected) && mode.value === "select",
    pick: ({ line, at }) => explain(context, line, line.t[at]),
  });
  mode.ariaLabel = "What a drag does";
  if (selected) controls.element.append(mode);
  const fit = tick("Scale without outliers", false, (dropsOutliers) => draw({ dropsOutliers }));
  const stage = h("div", { class: "stage" }, view.area, message);
  const foot = h("div", { class: "bar foot" }, legend, fit);
  const element = h("div", { class: "viewer" }, controls.element, view.readout, stage, foot);
  queueMicrotask(load);
  return {
    element,
    foot,
    load,
    move: controls.move,
    select: view.select,
    range: () => scene.range,
    keys: { ...controls.keys, ...view.keys },
  };
}

/** @param {Drawn} line */
function lineKey({ name, unit, colour }) {
  return h("span", {}, h("i", { class: "stroke", style: `color:${colour}` }), unit ? `${name} (${unit})` : name);
}

/** @param {ReturnType<typeof flagged>[number]} flags */
function flagKey({ name, colour, symbol }) {
  return h("span", {}, h("i", { style: `color:${colour}` }, SIGNS[symbol] ?? "×"), name);
}
