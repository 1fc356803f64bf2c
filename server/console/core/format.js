// Figures as the command line writes them.

import { serverTime } from "./api.js";

export const NONE = "–";
const DAY = 86_400;
const two = (/** @type {number} */ value) => String(value).padStart(2, "0");
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** @typedef {(value: number) => string} Format */

/** @type {Format} */
export function number(value) {
  if (value < 0.1) return String(Number(Number(value.toPrecision(2)).toFixed(5)));
  return String(Number(value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)));
}

/** @type {Format} */
export function count(value) {
  if (value >= 1e9) return `${number(value / 1e9)}G`;
  if (value >= 1e6) return `${number(value / 1e6)}M`;
  return value >= 1e4 ? `${number(value / 1e3)}k` : number(value);
}

/** @type {Format} */
export const rate = (value) => `${count(value)}/s`;
/** @type {Format} */
export const seconds = (value) => (value < 1 ? `${number(value * 1e3)}ms` : `${count(value)}s`);
/** @type {Format} */
export const percent = (share) =>
  `${Number((100 * share).toFixed(share < 0.01 ? 2 : share < 0.1 || share > 0.99 ? 1 : 0))}%`;

/** @type {Format} */
export function bytes(value) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${number(value / 1024 ** power)}${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** A rough length of time. @type {Format} */
export function duration(value) {
  if (value < 90) return `${Math.max(0, Math.round(value))} s`;
  if (value < 5400) return `${Math.round(value / 60)} min`;
  return value < 2 * DAY ? `${Math.round(value / 3600)} h` : `${Math.round(value / DAY)} days`;
}

/** @param {number} at Unix seconds. */
export function day(at) {
  const date = new Date(1000 * at);
  return `${date.getDate()} ${MONTHS[date.getMonth()]}`;
}

/** In the browser's zone. @param {number} at */
export function clock(at, withSeconds = true) {
  const date = new Date(1000 * at);
  return `${two(date.getHours())}:${two(date.getMinutes())}${withSeconds ? `:${two(date.getSeconds())}` : ""}`;
}

/** With its day, unless that is today. @type {Format} */
export const moment = (at) => (day(at) === day(serverTime()) ? clock(at) : `${day(at)} ${clock(at)}`);

/** @param {string} name Such as `slo_broken`. */
export const words = (name) => capital(name.replaceAll("_", " ").replace(/\bslo\b/, "SLO"));

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** What the sidecar predicts. @type {Record<Api.Figure, {label: string, format: Format}>} */
export const FIGURES = {
  latency_seconds: { label: "p99 latency", format: seconds },
  throughput: { label: "Capacity", format: rate },
  cores: { label: "Cores", format: number },
  memory_bytes: { label: "Memory", format: bytes },
};
