// The series of the chosen device and channel.
import { baseLayout, byId, notice, utc } from "../charts/page.js";
import { seriesFigure } from "../charts/series.js";
import { TimeChart } from "../charts/zoom.js";
import { best, channelOf, DATA, DEVICES, field, nFlags, worstFirst } from "./network.js";

/** @import { Figure, Span } from "../charts/shapes" */

const EVENTS = new Map(DATA.events);

/** @type {(span: Span) => Figure} */
let chosenFigure;

const seriesChart = new TimeChart(byId("chart"), DATA.range, (span) => {
  byId("series-command").textContent = plotCommand(field("series-device").value, field("series-channel").value, span);
  return chosenFigure(span);
});

/** @param {string} word */
const quoted = (word) => (/^[\w.,:@%+=/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

/** @param {string} sid @param {string} channel @param {Span} span */
function plotCommand(sid, channel, [start, end]) {
  const [from, to] = [Math.floor(start / 1000), Math.ceil(end / 1000)].map((s) => `${utc(1000 * s).slice(0, 19)}Z`);
  const words = `${DATA.dataset} ${quoted(sid)} ${channel}`;
  const options = `--from ${from} --to ${to} -o plot.html${DATA.as_of}`;
  return `sensorlake plot ${sid.startsWith("-") ? `${options} -- ${words}` : `${words} ${options}`}`;
}

/** @param {string} sid @param {string} name @returns {(span: Span) => Figure} */
function figureOf(sid, name) {
  const channel = channelOf(name);
  if (!channel) {
    const annotations = [notice("A text or masked channel has no chart", 0.5)];
    const layout = { ...baseLayout(120), xaxis: { visible: false }, yaxis: { visible: false }, annotations };
    return () => ({ traces: [], layout });
  }
  const events = (EVENTS.get(sid) ?? []).filter((event) => (event.channel ?? name) === name);
  const own = { line: channel.lines.get(sid), marks: channel.marks.get(sid) ?? [], events };
  return seriesFigure({ ...channel, ...own }, byId("chart"));
}

/** Without a channel, the one with the most flags is taken. @param {string} sid @param {string | null} [channel] */
function choose(sid, channel) {
  const names = [...field("series-channel").options].map((option) => option.value);
  const rank = (/** @type {string} */ name) => [nFlags(sid, name), Number(channelOf(name)?.lines.has(sid) ?? -1)];
  field("series-device").value = sid;
  field("series-channel").value = channel && names.includes(channel) ? channel : best(names, rank);
  chosenFigure = figureOf(sid, field("series-channel").value);
}

/** @param {string} sid @param {string} [channel] @param {Span} [span] */
export function showSeries(sid, channel, span = DATA.range) {
  if (!byId("series")) return;
  choose(sid, channel);
  seriesChart.show(span);
  byId("series").scrollIntoView({ behavior: "smooth" });
}

export async function startSeries() {
  field("series-device").append(...DEVICES.map((device) => new Option(device.sid, device.sid)));
  byId("series-device").onchange = byId("series-channel").onchange = () => {
    choose(field("series-device").value, field("series-channel").value);
    seriesChart.show();
  };
  choose(DATA.first?.sid ?? worstFirst(DEVICES)[0].sid, DATA.first?.channel);
  await seriesChart.start();
}
