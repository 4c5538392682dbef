import { CONFIG, letSwipesScroll, utc } from "./page.js";

/** @import { Figure, Span } from "./shapes" */

/** @param {string} text A time as Plotly writes it, which may stop after the day or the hour. */
function milliseconds(text) {
  const [day, time = ""] = text.split(/[ T]/);
  const [hours = 0, minutes = 0, seconds = 0] = time.split(":").map(Number);
  return Date.parse(day) + 1000 * (3600 * hours + 60 * minutes + seconds);
}

/** A chart along time. It owns the span that is shown, and has the figure made anew for each span and width. */
export class TimeChart {
  /**
   * @param {HTMLElement} element Its buttons are in the element before it.
   * @param {Span} whole
   * @param {(span: Span) => Figure} figure
   * @param {Partial<Plotly.Config>} config
   */
  constructor(element, whole, figure, config = {}) {
    this.element = element;
    this.whole = whole;
    /** @type {Span} */
    this.span = whole;
    this.figure = figure;
    this.config = { ...CONFIG, ...config };
  }

  async start() {
    letSwipesScroll(this.element);
    const drawn = await this.show();
    drawn.on("plotly_relayout", (change) => this.#follow(drawn.layout, change));
    for (const button of this.element.previousElementSibling?.querySelectorAll("button") ?? []) {
      button.onclick = () => this.#move(Number(button.dataset.scale), Number(button.dataset.shift));
    }
    return drawn;
  }

  /** @param {Span} span @param {Partial<Plotly.Layout>} kept What the reader has set, and the figure must not undo. */
  show(span = this.span, kept = {}) {
    const length = Math.min(Math.max(span[1] - span[0], 1), this.whole[1] - this.whole[0]);
    const start = Math.min(Math.max(span[0], this.whole[0]), this.whole[1] - length);
    this.span = [start, start + length];
    const { traces, layout } = this.figure(this.span);
    const xaxis = { ...layout.xaxis, type: /** @type {const} */ ("date"), range: this.span.map(utc) };
    return Plotly.react(this.element, traces, { ...layout, xaxis, ...kept }, this.config);
  }

  /** @param {number} scale @param {number} shift In lengths of the span. */
  #move(scale, shift) {
    const [start, end] = this.span;
    const [middle, half] = [(start + end) / 2 + shift * (end - start), (scale * (end - start)) / 2];
    this.show(Number.isFinite(half) ? [middle - half, middle + half] : this.whole);
  }

  /** @param {Partial<Plotly.Layout>} layout @param {Plotly.PlotRelayoutEvent} change */
  #follow(layout, change) {
    const dragmode = layout.dragmode ?? "zoom";
    const [start, end] = (layout.xaxis?.range ?? []).map(milliseconds);
    // A box drawn around some values holds, until the next move.
    const boxed = Object.entries(layout).filter(([name]) => name !== "xaxis" && `${name}.range[0]` in change);
    const kept = { dragmode, ...Object.fromEntries(dragmode === "zoom" ? boxed : []) };
    this.show(change["xaxis.autorange"] ? this.whole : [start, end], kept);
  }
}
