// How a topology stands, in the same words on every page.

import { NONE, duration, percent, seconds, words } from "../core/format.js";
import { badge } from "./widgets.js";

/** @import { Tone } from "./widgets.js" */

/** @type {Record<Api.Phase, Tone>} */
const TONES = {
  starting: "info",
  running: "good",
  restarting: "warn",
  stopping: "info",
  inactive: "plain",
  finished: "plain",
  failed: "bad",
};

/** @type {Record<Api.Mode, string>} */
export const MODES = {
  auto: "The sidecar applies every change.",
  scale_up: "The sidecar applies increases and recommends reductions.",
  recommend: "Nothing changes until a recommendation is approved.",
  off: "Nothing tunes it.",
};

/** @param {Api.Summary} it */
export const stateBadge = (it) => badge(TONES[it.state], words(it.state), it.failure ?? undefined);

/** @param {Api.Summary} it */
export function holdBadge({ held_seconds: left }) {
  return left !== null && badge("warn", `Held for ${duration(left)}`, "The sidecar only recommends meanwhile.");
}

/** @param {Api.Summary} it */
export const isOutsideSlo = ({ now }) => now !== null && now.seconds_outside_slo > 0;

/** A second in which no record ended has none. @param {Api.Point | null} point */
export const latencyOf = (point) => (point?.latency_p99_ms ? point.latency_p99_ms / 1e3 : null);

/** @param {Api.Summary} it */
export function latencyText({ now }) {
  const latency = latencyOf(now);
  return latency === null ? NONE : seconds(latency);
}

/** On the topology's own basis. @param {Api.Summary} it */
export const costOf = ({ now, cost_basis }) => now && (cost_basis === "reserved" ? now.reserved_cost : now.used_cost);

/** The share of the last week's running time in which the SLO was kept. @param {Api.Summary} it */
export const sloKept = ({ week }) => (week?.seconds ? Math.max(0, 1 - week.seconds_outside_slo / week.seconds) : null);

/** @param {number | null} share */
export const shareText = (share) => (share === null ? NONE : percent(share));
