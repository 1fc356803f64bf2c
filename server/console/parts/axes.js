// Scales, and the frame of a plot. Places are percentages, so a plot fits any width without being measured.

import { h } from "../core/dom.js";
import { clock, day } from "../core/format.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Format } from "../core/format.js" */
/** @typedef {{share: (value: number) => number, ticks: number[], format: Format}} Axis `share` is 0 to 1 along it. */

const [HOUR, DAY] = [3600, 86_400];
const TIME_STEPS = [15, 30, 60, 120, 180, 300, 600, 900, 1800, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR, DAY, 2 * DAY];

/** @param {number} share */
export const across = (share) => `${(100 * share).toFixed(2)}%`;
/** @param {number} share */
export const up = (share) => across(1 - share);

/** @param {number} first @param {number} last @param {number} step */
function steps(first, last, step) {
  return Array.from({ length: Math.floor((last - first) / step + 1e-6) + 1 }, (_, at) => first + at * step);
}

/**
 * @param {number} low @param {number} high @param {Format} format
 * @param {boolean} [isBinary] Ticks fall on powers of two, as suits bytes.
 * @returns {Axis}
 */
export function linearAxis(low, high, format, isBinary) {
  const least = (high - low || high || 3) / 4;
  const power = isBinary ? 2 ** Math.floor(Math.log2(least)) : 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
  const first = Math.floor(low / step) * step;
  const last = Math.max(first + step, Math.ceil(high / step) * step);
  return { share: (value) => (value - first) / (last - first), ticks: steps(first, last, step), format };
}

/** @param {number} low Above zero. @param {number} high @param {Format} format @returns {Axis} */
export function logAxis(low, high, format) {
  const first = Math.floor(Math.log10(low));
  const last = Math.max(first + 1, Math.ceil(Math.log10(high)));
  const ticks = steps(first, last, Math.ceil((last - first) / 4)).map((power) => 10 ** power);
  return { share: (value) => Math.max(0, Math.log10(value) - first) / (last - first), ticks, format };
}

/** @param {number} from @param {number} to @returns {Axis} */
export function timeAxis(from, to) {
  // Labels with seconds are wider.
  const step = TIME_STEPS.find((it) => (to - from) / it < (it < 60 ? 4 : 5.5)) ?? 7 * DAY;
  const zone = 60 * new Date(1000 * to).getTimezoneOffset();
  const ticks = steps(Math.ceil((from - zone) / step) * step + zone, to, step);
  return {
    share: (at) => (at - from) / (to - from),
    ticks,
    format: (at) => (step >= DAY ? day(at) : clock(at, step < 60)),
  };
}

/** @param {Axis} x @param {Axis} y @returns {Child} */
export function grid(x, y) {
  const row = (/** @type {number} */ tick) => [
    h("line.rule", { x2: "100%", y1: up(y.share(tick)), y2: up(y.share(tick)) }),
    h("text.tick.left", { x: -8, y: up(y.share(tick)) }, tick ? y.format(tick) : "0"),
  ];
  const column = (/** @type {number} */ tick) =>
    h("text.tick.below", { x: across(x.share(tick)), y: "100%", dy: 17 }, x.format(tick));
  return [y.ticks.map(row), x.ticks.map(column)];
}

/** @param {Axis} y @param {number} seconds */
export function sloLine(y, seconds) {
  const at = up(y.share(seconds));
  return [
    h("line.slo", { x2: "100%", y1: at, y2: at }),
    h("text.slo", { x: 4, y: at, dy: -5 }, `SLO ${y.format(seconds)}`),
  ];
}

/** For paths, whose coordinates are 0 to 1000 both ways. @param {...Child} paths */
export const stretched = (...paths) =>
  h("svg.stretched", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, paths);
