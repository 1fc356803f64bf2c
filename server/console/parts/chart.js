// Figures over time. The charts of one timeline share a cursor, which the pointer and the arrow keys move.

import { h } from "../core/dom.js";
import { redraw } from "../core/feed.js";
import { NONE, moment } from "../core/format.js";
import { across, grid, linearAxis, logAxis, sloLine, stretched, timeAxis, up } from "./axes.js";

/** @import { Axis } from "./axes.js" */
/** @import { Format } from "../core/format.js" */
/** @typedef {{label?: string, values: (number | null)[]}} Line A value for each of the timeline's times. */
/** @typedef {{format: Format, slo?: number, top?: number, isBinary?: boolean}} Options `top` is the least to show. */

const SHORTEST_SECONDS = 60;
/** A peak of this many times the SLO would flatten the rest on a linear scale. */
const LOG_FROM = 4;
/** Marks closer than this share of the width are drawn as one. */
const MARK_SPACING = 0.02;
/** More would hide the figures, so then marks are only dots. */
const MOST_MARK_LINES = 12;

export class Timeline {
  /** @type {number | null} */
  #cursor = null;
  /** @type {number[]} */
  #times = [];
  /** @type {Api.Notice[][]} */
  #marks = [];
  #gap = 0;
  #from = 0;
  #to = 0;

  /**
   * Sets what the next charts cover: from the first of `times` until `to`.
   * @param {number[]} times @param {number} to
   * @param {number} gap Lines break where times are further apart.
   * @param {Api.Notice[]} marks
   */
  cover(times, to, gap, marks = []) {
    [this.#times, this.#gap, this.#to] = [times, gap, Math.max(to, times.at(-1) ?? to)];
    this.#from = Math.min(times[0] ?? to, this.#to - SHORTEST_SECONDS);
    this.#marks = [];
    for (const mark of marks.filter(({ at }) => at >= this.#from && at <= this.#to)) {
      const last = this.#marks.at(-1);
      if (last && mark.at - last[0].at < MARK_SPACING * (this.#to - this.#from)) last.push(mark);
      else this.#marks.push([mark]);
    }
  }

  /** @param {string} title @param {Line[]} lines @param {Options} options */
  chart(title, lines, options) {
    const [x, y, shown] = [timeAxis(this.#from, this.#to), valueAxis(lines, options), this.#shown()];
    const reading = (/** @type {Line} */ { values }) => {
      const value = values[shown] ?? null;
      return value === null ? NONE : options.format(value);
    };
    const upright = (/** @type {number} */ at) => ({ x1: across(x.share(at)), x2: across(x.share(at)), y2: "100%" });
    const dot = (/** @type {Line} */ { values }, /** @type {number} */ at) => {
      const value = values[shown] ?? null;
      return (
        value !== null &&
        h(`circle.dot.series-${at}`, { cx: upright(this.#times[shown]).x1, cy: up(y.share(value)), r: 3.5 })
      );
    };
    const label = `${title}: ${lines.map((line) => `${line.label ?? ""} ${reading(line)}`.trim()).join(", ")}`;
    return h(
      "figure.chart",
      null,
      h(
        "figcaption",
        null,
        h("h3", null, title),
        this.#cursor !== null && h("span.note", null, moment(this.#times[shown])),
        lines.length === 1 && h("strong", null, reading(lines[0])),
      ),
      h(
        "div.plot",
        null,
        h(
          "svg",
          { role: "img", "aria-label": label, tabindex: 0, ...this.#handlers() },
          h("rect.surface", { width: "100%", height: "100%" }),
          grid(x, y),
          stretched(lines.map(({ values }, at) => this.#paths(values, x, y, at, lines.length === 1))),
          options.slo !== undefined && sloLine(y, options.slo),
          this.#marks.map(([it, ...more]) =>
            h(
              "g.mark",
              null,
              h("title", null, `${moment(it.at)} ${it.message}${more.length ? `, and ${more.length} more` : ""}`),
              this.#marks.length <= MOST_MARK_LINES && h("line", upright(it.at)),
              h("circle", { cx: upright(it.at).x1, r: 3.5 }),
            ),
          ),
          this.#cursor !== null && [h("line.cursor", upright(this.#times[shown])), lines.map(dot)],
        ),
      ),
      lines.length > 1 &&
        h(
          "ul.legend",
          null,
          lines.map((line, at) => h(`li.series-${at}`, null, line.label, " ", h("strong", null, reading(line)))),
        ),
    );
  }

  /** The index of the time nearest to the cursor, or else of the last. */
  #shown() {
    const [times, cursor] = [this.#times, this.#cursor ?? Infinity];
    const after = times.findIndex((at) => at >= cursor);
    if (after < 0) return times.length - 1;
    return after > 0 && cursor - times[after - 1] < times[after] - cursor ? after - 1 : after;
  }

  #handlers() {
    const move = (/** @type {number | null} */ at) => {
      this.#cursor = at;
      redraw();
    };
    return {
      onpointermove: (/** @type {PointerEvent & {currentTarget: SVGElement}} */ event) => {
        const { left, width } = event.currentTarget.getBoundingClientRect();
        move(this.#from + ((event.clientX - left) / width) * (this.#to - this.#from));
      },
      onpointerleave: () => move(null),
      onblur: () => move(null),
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const [last, stride] = [this.#times.length - 1, event.shiftKey ? 10 : 1];
        const by = { ArrowLeft: -stride, ArrowRight: stride, Home: -last, End: last }[event.key];
        if (by === undefined || event.altKey || event.metaKey) return;
        event.preventDefault();
        move(this.#times[Math.max(0, Math.min(last, this.#shown() + by))]);
      },
    };
  }

  /** @param {Line["values"]} values @param {Axis} x @param {Axis} y @param {number} series @param {boolean} isFilled */
  #paths(values, x, y, series, isFilled) {
    /** @type {number[][][]} */
    const runs = [];
    values.forEach((value, at) => {
      if (value === null) return;
      if ((values[at - 1] ?? null) === null || this.#times[at] - this.#times[at - 1] > this.#gap) runs.push([]);
      runs[runs.length - 1].push([
        Math.round(1e4 * x.share(this.#times[at])) / 10,
        Math.round(1000 - 1000 * y.share(value)),
      ]);
    });
    // `h0` gives a lone point something to draw.
    const lines = runs.map((run) => `M${run.join(" ")}h0`);
    return [
      isFilled &&
        h(`path.area.series-${series}`, { d: lines.map((line, at) => `${line}V1000H${runs[at][0][0]}Z`).join("") }),
      h(`path.line.series-${series}`, { d: lines.join("") }),
    ];
  }
}

/** @param {Line[]} lines @param {Options} options */
function valueAxis(lines, { format, slo, top = 0, isBinary }) {
  const values = lines.flatMap((line) => line.values).filter((value) => value !== null);
  const high = Math.max(top, 1.15 * (slo ?? 0), ...values);
  if (slo && high > LOG_FROM * slo) return logAxis(Math.max(slo / 100, Math.min(slo / 2, ...values)), high, format);
  return linearAxis(0, high, format, isBinary);
}

/** @param {number[]} values */
export function sparkline(values) {
  const top = 1.1 * Math.max(1, ...values);
  const points = values.map((value, at) => [
    Math.round((1000 * at) / (values.length - 1)),
    Math.round(1000 - (1000 * value) / top),
  ]);
  return h(
    "span.sparkline",
    { "aria-hidden": "true" },
    values.length > 1 && stretched(h("path.line.series-0", { d: `M${points.join(" ")}` })),
  );
}
