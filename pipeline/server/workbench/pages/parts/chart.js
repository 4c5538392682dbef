// A chart under the hand: dragging selects or pans, the wheel zooms, and a click picks a reading.

import { fill, h, number } from "./dom.js";
import { figure, frameOf, LANES } from "./figure.js";
import { clock, period, rounded } from "./time.js";

const NEAR = 24;

/**
 * @typedef {{line: Drawn, at: number}} Point
 * @typedef {object} Hand
 * @property {(range: Span) => void} move
 * @property {(point: Point) => void} pick
 * @property {(span: Span | null) => void} select
 * @property {() => boolean} selects Whether a drag selects. Else it pans.
 */

/** @param {Context} context @param {Hand} hand */
export function chart({ zone, signal }, hand) {
  const [plot, shade, dot] = ["plot", "shade", "dot"].map((name) => h("div", { class: name, hidden: name !== "plot" }));
  const readout = h("p", { class: "readout", "aria-live": "polite" });
  const area = h("div", { class: "chart", tabIndex: 0, role: "group", "aria-label": "Chart" }, plot, shade, dot);
  /** @type {Scene} */
  let scene = { range: [0, 1], lines: [], entries: [], limits: [], dropsOutliers: false };
  let frame = frameOf(scene, 0, 0);
  let [selection, cursor] = /** @type {[Span | null, Point | null]} */ ([null, null]);
  let [painting, dragged] = [0, false];

  function paint() {
    if (!area.clientWidth) return;
    frame = frameOf(scene, area.clientWidth, area.clientHeight);
    const { data, layout } = figure(scene, frame, [area.clientWidth, area.clientHeight], zone);
    Plotly.react(plot, data, layout, { staticPlot: true });
    point(null);
    select(selection);
  }

  /** @param {Span | null} span */
  function select(span) {
    selection = span;
    const [from, to] = (span ?? [0, 0]).map((t) => Math.min(frame.right, Math.max(frame.left, frame.x(t))));
    shade.hidden = !span || to <= frame.left || from >= frame.right;
    shade.style.cssText = `left:${from}px;width:${to - from}px;top:${frame.top}px;height:${frame.floor - frame.top}px`;
  }

  /** @param {Point | null} point */
  function point(point, otherwise = "") {
    cursor = point;
    dot.hidden = !point;
    if (!point) return fill(readout, otherwise);
    const { line, at } = point;
    const [t, y, band] = [line.t[at], line.y[at], line.band?.[at]];
    dot.style.cssText = `left:${frame.x(t)}px;top:${frame.y(y, line.unit)}px;color:${line.colour}`;
    const flags = line.marks.filter((marks) => marks.t.includes(t));
    const words = flags.map(({ check, flag }) =>
      check === "review" ? "rejected" : `${check} ${flag === 4 ? "failed" : "suspect"}`,
    );
    const value = `${number(y, y < 1e9 ? 10 : 14)}${band ? ` ± ${number(band, 2)}` : ""} ${line.unit}`;
    fill(
      readout,
      h("b", {}, value),
      [line.name, clock(t, zone), ...words].map((part) => ` · ${part}`),
    );
  }

  /** @param {MouseEvent} event @returns {Span} */
  function place(event) {
    const box = area.getBoundingClientRect();
    return [Math.min(frame.right, Math.max(frame.left, event.clientX - box.left)), event.clientY - box.top];
  }

  /** @param {MouseEvent} event */
  function hover(event) {
    const [x, y] = place(event);
    if (y > frame.bottom) {
      const near = (/** @type {Entry} */ entry) => frame.x(entry.start) - 4 <= x && x <= frame.x(entry.end) + 4;
      const entry = scene.entries.find((each) => LANES[each.kind][0] === frame.lane(y) && near(each));
      const signed = entry?.by ? `, by ${entry.by}: ${entry.reason}` : "";
      return point(null, entry && `${period([entry.start, entry.end], zone)} · ${entry.label}${signed}`);
    }
    let [nearest, least] = /** @type {[Point | null, number]} */ ([null, Number.POSITIVE_INFINITY]);
    for (const line of scene.lines) {
      line.t.forEach((t, at) => {
        if (Math.abs(frame.x(t) - x) > NEAR || t < scene.range[0] || t > scene.range[1]) return;
        const distance = Math.hypot(frame.x(t) - x, frame.y(line.y[at], line.unit) - y);
        if (distance < least) [nearest, least] = [{ line, at }, distance];
      });
    }
    point(nearest);
  }

  /** To a pixel or two: a rounder time could lie on the other side of a reading. @param {number} x */
  const timeAt = (x) => rounded(frame.t(x), frame.t(2) - frame.t(0), zone);

  area.onpointerdown = (down) => {
    if (down.button) return;
    const [[x0], [start, end], before] = [place(down), scene.range, selection];
    const selects = hand.selects() !== down.shiftKey;
    dragged = false;
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => {
      dragged ||= Math.abs(event.clientX - down.clientX) > 5;
      if (!dragged) return;
      const shift = ((down.clientX - event.clientX) / (frame.right - frame.left)) * (end - start);
      const edges = [timeAt(x0), timeAt(place(event)[0])];
      if (!selects) return hand.move([start + shift, end + shift]);
      select([Math.min(...edges), Math.max(...edges)]);
      point(null, period([Math.min(...edges), Math.max(...edges)], zone));
    };
    area.onpointerup = area.onpointercancel = (event) => {
      area.onpointermove = hover;
      area.onpointerup = area.onpointercancel = null;
      if (event.type === "pointercancel") return select(before);
      if (dragged && selects) hand.select(selection && selection[0] < selection[1] ? selection : null);
    };
  };
  area.onclick = (event) => {
    if (dragged) return;
    hover(event);
    if (cursor) hand.pick(cursor);
  };
  area.onpointermove = hover;
  area.onpointerleave = (event) => event.pointerType === "mouse" && point(null);
  area.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const [[start, end], pivot] = [scene.range, frame.t(place(event)[0])];
      const scale = 2 ** (Math.max(-150, Math.min(150, event.deltaY * (event.deltaMode ? 30 : 1))) / 300);
      const shift = (event.deltaX / (frame.right - frame.left)) * (end - start);
      hand.move([pivot + (start - pivot) * scale + shift, pivot + (end - pivot) * scale + shift]);
    },
    { passive: false },
  );

  /** Moves the cursor along the first line. @param {number} by */
  function step(by) {
    const line = scene.lines[0];
    const middle = line?.t.findIndex((t) => t >= (selection?.[0] ?? (scene.range[0] + scene.range[1]) / 2));
    const at = cursor?.line === line ? cursor.at + by : middle < 0 ? line.t.length - 1 : middle;
    if (line?.t[at] >= scene.range[0] && line.t[at] <= scene.range[1]) point({ line, at });
  }

  const sizes = new ResizeObserver(paint);
  sizes.observe(area);
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    cancelAnimationFrame(painting);
    Plotly.purge(plot);
  });
  return {
    ...{ area, readout, select },
    /** @type {Keys} */
    keys: { ",": () => step(-1), ".": () => step(1), e: () => cursor && hand.pick(cursor) },
    /** @param {Scene} next */
    draw(next) {
      scene = next;
      cancelAnimationFrame(painting);
      painting = requestAnimationFrame(paint);
    },
  };
}
