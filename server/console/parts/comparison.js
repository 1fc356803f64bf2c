// One configuration beside another, and predictions beside measurements.

import { h } from "../core/dom.js";
import { FIGURES, NONE, bytes, percent, plural } from "../core/format.js";
import { across } from "./axes.js";
import { cell, note, numberCell, table } from "./widgets.js";

/** @import { Format } from "../core/format.js" */
/** @typedef {Partial<Record<Api.Figure | "cost", number | null>>} Figures */

const MOST_ROWS = 8;

/** @param {string} name @param {number} before @param {number} after @param {string} [unit] @param {Format} format */
const knob = (name, before, after, unit, format = String) => ({
  name,
  unit,
  before: format(before),
  after: format(after),
});

/** @param {Api.Configuration} from @param {Api.Configuration} to */
function knobs(from, to) {
  return [
    ...Object.entries(to.parallelism).map(([id, executors]) =>
      knob(id, from.parallelism[id] ?? 0, executors, "executors"),
    ),
    knob("threads", from.threads, to.threads),
    ...(Math.max(from.workers, to.workers) > 1 ? [knob("workers", from.workers, to.workers)] : []),
    knob("queues", from.queue_bytes, to.queue_bytes, undefined, bytes),
  ];
}

/** Such as `owner 1 → 12, threads 1 → 2`, or empty. @param {Api.Configuration} from @param {Api.Configuration} to */
export function changesText(from, to) {
  const changed = knobs(from, to).filter(({ before, after }) => before !== after);
  return changed.map(({ name, before, after }) => `${name} ${before} → ${after}`).join(", ");
}

/** @param {Api.Configuration} from @param {Api.Configuration} to @param {[string, string]} headings */
export function configurationTable(from, to, headings) {
  const all = knobs(from, to);
  const shown = all.filter(({ unit, before, after }) => all.length <= MOST_ROWS || !unit || before !== after);
  const rows = shown.map(({ name, unit, before, after }) =>
    h(
      "tr",
      { class: before !== after && "changed" },
      h("th", { scope: "row" }, name, " ", unit && note(unit)),
      numberCell(before),
      numberCell(after),
    ),
  );
  const others = all.length - shown.length;
  return table(
    ["Configuration", ...headings.map((it) => `>${it}`)],
    [rows, others > 0 && h("tr", null, h("td.note", { colspan: 3 }, `${plural(others, "operator")} unchanged`))],
  );
}

/** @param {Api.Interval} interval @param {Format} format */
export const rangeText = ({ low, high }, format) => `${format(low)} – ${format(high)}`;

/** @param {Api.Interval} interval @param {number | null} other */
function intervalBar({ low, expected, high }, other) {
  const top = 1.05 * Math.max(high, other ?? 0) || 1;
  return h(
    "svg.interval",
    { "aria-hidden": "true" },
    h("line.rule", { x2: "100%", y1: 7, y2: 7 }),
    h("rect", { x: across(low / top), width: across(Math.max(0, high - low) / top), y: 3, height: 8, rx: 4 }),
    other !== null && h("line.other", { x1: across(other / top), x2: across(other / top), y2: 14 }),
    h("circle", { cx: across(expected / top), cy: 7, r: 3.5 }),
  );
}

/** @param {Api.Prediction} predicted @param {string} heading What `others` are. @param {Figures} others */
export function predictionTable(predicted, heading, others) {
  const figures = Object.entries({ ...FIGURES, cost: { label: "Cost", format: percent } });
  const rows = figures.map(([key, { label, format }]) => {
    const name = /** @type {keyof Figures} */ (key);
    const other = others[name] ?? null;
    // Bulk input has no pace, and so no latency to speak of.
    return (
      !(predicted.load.bulk && name === "latency_seconds") &&
      h(
        "tr",
        null,
        h("th", { scope: "row" }, label),
        numberCell(other === null ? NONE : format(other)),
        numberCell(h("strong", null, format(predicted[name].expected))),
        numberCell(note(rangeText(predicted[name], format))),
        cell(intervalBar(predicted[name], other)),
      )
    );
  });
  return h(
    "div",
    null,
    table(["Figure", `>${heading}`, ">Predicted", ">90% interval", ""], rows),
    predicted.is_rough &&
      h("p.note", null, "Costs were measured under a light load, so the capacity may be far higher."),
  );
}
