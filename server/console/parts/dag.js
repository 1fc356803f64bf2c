// A topology's operators from left to right, each in the column after its last input.

import { h } from "../core/dom.js";
import { bytes, count, number, percent, plural, rate } from "../core/format.js";
import { across } from "./axes.js";
import { cell, meter, numberCell, table } from "./widgets.js";

const [WIDTH, HEIGHT, COLUMN_GAP, ROW_GAP] = [210, 98, 50, 22];
/** How far it is squeezed to fit before it scrolls. */
const NARROWEST = 0.7;
/** The sidecar grows a topology at this share of its capacity. */
const SATURATED = 0.85;

/** @typedef {{inputs: Slot[], height: number, column: number, middle: number}} Slot */

/**
 * An edge that skips a column gets a slot of no height in it, so that it passes behind no operator.
 * @param {Api.Operator[]} operators
 */
function layOut(operators) {
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {Slot[]} */
  const slots = [];
  const add = (/** @type {number} */ column, /** @type {Slot[]} */ inputs, /** @type {number} */ height) => {
    const slot = { inputs, height, column, middle: 0 };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  /** @type {(slot: Slot, column: number) => Slot} */
  const extend = (slot, column) => (slot.column < column ? extend(add(slot.column + 1, [slot], 0), column) : slot);
  for (const { inputs } of operators) {
    const column = Math.max(0, ...inputs.map((at) => slots[at].column + 1));
    slots.push(
      add(
        column,
        [...new Set(inputs)].map((at) => extend(slots[at], column - 1)),
        HEIGHT,
      ),
    );
  }
  const heightOf = (/** @type {Slot[]} */ column) => column.reduce((sum, slot) => sum + slot.height + ROW_GAP, 0);
  const pull = (/** @type {Slot} */ { inputs }) => inputs.reduce((sum, input) => sum + input.middle / inputs.length, 0);
  const height = Math.max(...columns.map(heightOf));
  for (const column of columns) {
    let top = (height - heightOf(column) + ROW_GAP) / 2;
    for (const slot of column.sort((a, b) => pull(a) - pull(b))) {
      slot.middle = top + slot.height / 2;
      top += slot.height + ROW_GAP;
    }
  }
  return { slots, all: columns.flat(), height, width: columns.length * (WIDTH + COLUMN_GAP) - COLUMN_GAP };
}

/** @param {Slot} slot */
const leftOf = (slot) => slot.column * (WIDTH + COLUMN_GAP);

/** @param {Slot} from @param {Slot} to */
function edge(from, to) {
  const [start, end] = [leftOf(from) + WIDTH, leftOf(to)];
  const bend = (start + end) / 2;
  const ending = to.height ? "h5m-5,-4l5,4l-5,4" : `h${WIDTH + 6}`;
  return h("path", {
    d: `M${start},${from.middle}C${bend},${from.middle} ${bend},${to.middle} ${end - 6},${to.middle}${ending}`,
  });
}

/** @param {Api.Operator} operator @param {Slot} slot @param {number} width @param {boolean} isBottleneck */
function node({ id, kind, role, inputs, executors, busy, rate_in, rate_out }, slot, width, isBottleneck) {
  const css = {
    left: across(leftOf(slot) / width),
    width: across(WIDTH / width),
    top: `${slot.middle - HEIGHT / 2}px`,
    height: `${HEIGHT}px`,
  };
  const classes = [isBottleneck && "bottleneck", busy >= SATURATED && "saturated"].filter(Boolean).join(" ");
  const changesRate = inputs.length > 0 && role !== "sink" && Math.abs(rate_in - rate_out) > 0.02 * rate_in;
  const rates = changesRate ? `${count(rate_in)} → ${rate(rate_out)}` : rate(Math.max(rate_in, rate_out));
  return h(
    "li.operator",
    { key: id, css, class: classes, "aria-label": id },
    isBottleneck &&
      h("span.flag", { title: "The busiest operator, which will be the first to limit the rate" }, "Bottleneck"),
    h(
      "div.spread",
      null,
      h("strong", { title: id }, id),
      executors > 0 && h("span.executors", { title: plural(executors, "executor") }, `×${executors}`),
    ),
    h("span.note", null, kind),
    executors > 0 && [
      h("span", null, rates),
      h("div.spread", null, meter(busy), h("span.note", null, `${Math.round(100 * busy)}% busy`)),
    ],
  );
}

/** @param {Api.Status} status It has operators. */
export function dag({ operators, bottleneck }) {
  const { slots, all, width, height } = layOut(operators);
  return h(
    "div.scroll",
    null,
    h(
      "div.dag",
      { css: { "max-width": `${width}px`, "min-width": `${NARROWEST * width}px`, height: `${height}px` } },
      h(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        all.map((slot) => slot.inputs.map((input) => edge(input, slot))),
      ),
      h(
        "ol",
        null,
        operators.map((it, at) => node(it, slots[at], width, it.id === bottleneck)),
      ),
    ),
  );
}

/** @param {Api.Operator[]} operators */
export function operatorTable(operators) {
  const headings = [
    "Operator",
    "Inputs",
    ">Executors",
    ">Bounds",
    ">In",
    ">Out",
    ">Busy",
    ">Blocked",
    ">Cores",
    ">Queued",
    ">State",
  ];
  return table(
    headings,
    operators.map((it) => {
      const bounds = it.bounds.min === it.bounds.max ? "pinned" : `${it.bounds.min}–${it.bounds.max}`;
      const load = [rate(it.rate_in), rate(it.rate_out), percent(it.busy), percent(it.blocked), number(it.cores)];
      return h(
        "tr",
        { key: it.id },
        h("th", { scope: "row" }, it.id),
        cell(it.inputs.map((at) => operators[at].id).join(", ")),
        [it.executors, bounds, ...load, count(it.queued_records), bytes(it.state_bytes)].map((text) =>
          numberCell(text),
        ),
      );
    }),
  );
}
