// The row of live figures.

import { byId, element, fill } from "./dom.js";
import { bytes, counted, duration, percent, short, whole } from "./format.js";

const RATE_READINGS = 6;
const NEARLY_FULL = 0.9;
let readings = [];

export function showLive(live) {
  const edges = [live.edges !== null && rate(live.edges), live.rejected > 0 && `${short(live.rejected)} rejected`];
  fill(
    byId("live"),
    figure("Edges", known(live.edges, whole), edges.filter(Boolean).join(" · ")),
    figure("Vertices", known(live.vertices, whole)),
    figure(
      "Lag",
      known(live.lag, (lag) => counted(lag, "message")),
      live.lag === null && "no topic is read here",
    ),
    figure(
      "Newest tree",
      known(live.tree_age, (age) => `${duration(age)} old`),
      behind(live),
    ),
    sketch(live),
    memory(live),
  );
}

const known = (value, format) => (value === null ? "–" : format(value));
const behind = ({ tree_lag: lag }) => lag >= 1 && `${duration(lag)} behind`;

function rate(edges) {
  const now = performance.now() / 1000;
  readings = [...readings.filter((reading) => reading.edges <= edges), { edges, now }].slice(-RATE_READINGS);
  const [first] = readings;
  return edges > first.edges && `+${short((edges - first.edges) / (now - first.now))} a second`;
}

function sketch({ stored_edges: stored, budget, exact, cut_error: error }) {
  if (stored === null) return figure("Sketch", "–");
  const sampled = error ? `sampled, ±${percent(error)}` : "sampled";
  const title = `Sketch, ${exact ? "exact" : sampled}`;
  return figure(title, short(stored), budget && `of ${short(budget)} pairs`, budget && meter(stored / budget));
}

function memory({ resident_bytes: used, memory_limit: limit, memory_planned: planned }) {
  const budget = limit ?? planned;
  if (!budget) return figure("Memory", bytes(used), "of this server");
  const bar = meter(used / budget, limit && used > NEARLY_FULL * limit);
  return figure("Memory", bytes(used), `of ${bytes(budget)}${limit ? "" : " planned"}`, bar);
}

const meter = (share, warns) => element(warns ? "i.meter.warning" : "i.meter", { style: `--share: ${share}` });

function figure(name, value, remark, bar) {
  const reading = [element("b", {}, value), " ", element("small", {}, remark || null), bar || null];
  return element("div", {}, element("dt", {}, name), element("dd", {}, reading));
}
