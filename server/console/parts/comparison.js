// One configuration beside another, and predictions beside measurements.

import { h } from "../core/dom.js";
import { FIGURES, NONE, bytes, percent } from "../core/format.js";
import { across } from "./axes.js";
import { cell, note, numberCell, table } from "./widgets.js";

/** @import { Format } from "../core/format.js" */
/** @typedef {Partial<Record<Api.Figure | "cost", number | null>>} Figures */

/** @param {Api.Configuration} from @param {Api.Configuration} to */
function knobs(from, to) {
  /** @type {(name: string, before: number, after: number, unit?: string, format?: Format) => *} */
  const knob = (name, before, after, unit, format = String) => ({ name, unit, before: format(before), after: format(after) });
  /** @type {{name: string, unit?: string, before: string, after: string}[]} */
  const all = [
    ...Object.entries(to.parallelism).map(([id, executors]) => knob(id, from.parallelism[id] ?? 0, executors, "executors")),
    knob("threads", from.threads, to.threads),
    ...(Math.max(from.workers, to.workers) > 1 ? [knob("workers", from.workers, to.workers)] : []),
    knob("queues", from.queue_bytes, to.queue_bytes, undefined, bytes),
  ];
  return all;
}

/** Such as `owner 1 → 12, threads 1 → 2`, or empty. @param {Api.Configuration} from @param {Api.Configuration} to */
export function changesText(from, to) {
  const changed = knobs(from, to).filter(({ before, after }) => before !== after);
  return changed.map(({ name, before, after }) => `${name} ${before} → ${after}`).join(", ");
}

/** @param {Api.Configuration} from @param {Api.Configuration} to @param {[string, string]} headings */
export function configurationTable(from, to, headings) {
  return table(["Configuration", ...headings.map((it) => `>${it}`)], knobs(from, to).map(({ name, unit, before, after }) =>
    h("tr", { class: before !== after && "changed" },
      h("th", { scope: "row" }, name, " ", unit && note(unit)),
      numberCell(before),
      numberCell(after))));
}

/** @param {Api.Interval} interval @param {Format} format */
export const rangeText = ({ low, high }, format) => `${format(low)} – ${format(high)}`;

/** @param {Api.Interval} interval @param {number | null} other */
function intervalBar({ low, expected, high }, other) {
  const top = 1.05 * Math.max(high, other ?? 0) || 1;
  return h("svg.interval", { "aria-hidden": "true" },
    h("line.rule", { x2: "100%", y1: 7, y2: 7 }),
    h("rect", { x: across(low / top), width: across(Math.max(0, high - low) / top), y: 3, height: 8, rx: 4 }),
    other !== null && h("line.other", { x1: across(other / top), x2: across(other / top), y2: 14 }),
    h("circle", { cx: across(expected / top), cy: 7, r: 3.5 }));
}

/** @param {Api.Prediction} predicted @param {string} heading What `others` are. @param {Figures} others */
export function predictionTable(predicted, heading, others) {
  const figures = Object.entries({ ...FIGURES, cost: { label: "Cost", format: percent } });
  const rows = figures.map(([key, { label, format }]) => {
    const name = /** @type {keyof Figures} */ (key);
    const other = others[name] ?? null;
    // Bulk input has no pace, and so no latency to speak of.
    return !(predicted.load.bulk && name === "latency_seconds") && h("tr", null,
      h("th", { scope: "row" }, label),
      numberCell(other === null ? NONE : format(other)),
      numberCell(h("strong", null, format(predicted[name].expected))),
      numberCell(note(rangeText(predicted[name], format))),
      cell(intervalBar(predicted[name], other)));
  });
  return h("div", null,
    table(["Figure", `>${heading}`, ">Predicted", ">90% interval", ""], rows),
    predicted.is_rough && h("p.note", null, "Costs were measured under a light load, so the capacity may be far higher."));
}
