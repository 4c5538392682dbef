import { byId, embedded } from "./page.js";
import { seriesFigure } from "./series.js";
import { TimeChart } from "./zoom.js";

const { range, ...series } = embedded("data");
await new TimeChart(byId("chart"), range, seriesFigure(series, byId("chart"))).start();
document.body.dataset.ready = "true";
