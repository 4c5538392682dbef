// Where the devices stand.
import { axis, baseLayout, byId, CONFIG, LOOK, letSwipesScroll, plain } from "../charts/page.js";
import { showSeries } from "./chosen.js";
import { DEVICES } from "./network.js";

/** @import { Device } from "./shapes" */

export async function drawPositions() {
  const placed = DEVICES.filter((device) => device.lat !== null);
  const kindOf = (/** @type {Device} */ device) =>
    device.is_silent ? "silent" : device.is_failing ? "failing" : "device";
  const kinds = { device: LOOK.refined, failing: LOOK.flags[4], silent: LOOK.events.gap[1] };
  const traces = Object.entries(kinds).map(([name, color]) => {
    const devices = placed.filter((device) => kindOf(device) === name);
    return /** @type {Plotly.Data} */ ({
      name,
      mode: placed.length <= 15 || (name !== "device" && devices.length <= 15) ? "text+markers" : "markers",
      x: devices.map((device) => device.lon),
      y: devices.map((device) => device.lat),
      customdata: devices.map((device) => device.row),
      text: devices.map((device) => plain(device.sid)),
      textposition: "top center",
      cliponaxis: false,
      hoverinfo: "x+y+text",
      marker: { color, size: placed.length > 200 && name === "device" ? 6 : 11, line: { color: "white", width: 1 } },
    });
  });
  // A degree of longitude shrinks with the cosine of the latitude.
  const scaleratio = 1 / Math.max(0.1, Math.cos((Number(placed[0].lat) * Math.PI) / 180));
  const layout = {
    ...baseLayout(320),
    xaxis: axis({ ticksuffix: "°E" }),
    yaxis: axis({ ticksuffix: "°N", scaleanchor: "x", scaleratio }),
  };
  letSwipesScroll(byId("positions"));
  const drawn = await Plotly.react(byId("positions"), traces, layout, CONFIG);
  drawn.on("plotly_click", (click) => showSeries(DEVICES[Number(click.points[0].customdata)].sid));
}
