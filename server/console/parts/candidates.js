// The configurations that were weighed, by cost and latency.

import { h } from "../core/dom.js";
import { number, percent, plural, rate, seconds, words } from "../core/format.js";
import { across, grid, linearAxis, logAxis, sloLine, up } from "./axes.js";
import { changesText, rangeText } from "./comparison.js";
import { badge, cell, numberCell, table } from "./widgets.js";

/** @typedef {Api.Candidate & {fate: "chosen" | "passed" | "rejected", changes: string, verdict: string}} Judged */

/** @type {Record<string, string>} */
const REJECTIONS = {
  memory: "Needs too much memory",
  headroom: "Too little to spare",
  throughput: "Cannot carry the load",
  latency: "Too slow",
};
const LEAST_LATENCY = 1e-4;
/** As in the search. */
const TIED_COST = 0.005;

/**
 * @param {Api.Candidate[]} candidates @param {Api.Configuration} from @param {Api.Configuration} chosen
 * @param {number | undefined} slo
 */
export function candidateView(candidates, from, chosen, slo) {
  /** @type {Judged[]} */
  const judged = candidates.map((it) => {
    const fate = !changesText(it.configuration, chosen) ? "chosen" : it.rejection ? "rejected" : "passed";
    const flaw = it.rejection && (REJECTIONS[it.rejection] ?? words(it.rejection));
    const verdict = fate === "chosen" ? `Chosen${flaw ? ", as the best there is" : ""}` : (flaw ?? "Would do");
    return { ...it, fate, verdict, changes: changesText(from, it.configuration) || "No change" };
  });
  return judged.length > 0 && h("div.halves", null, plot(judged, slo), h("div.tall", null, list(judged)));
}

/** @param {Judged[]} judged @param {number | undefined} slo */
function plot(judged, slo) {
  const costs = judged.map((it) => it.prediction.cost.expected);
  const latencies = judged.flatMap(({ prediction }) => [
    prediction.latency_seconds.low,
    prediction.latency_seconds.high,
  ]);
  const [low, high] = [Math.min(slo ?? Infinity, ...latencies), Math.max(1.15 * (slo ?? 0), ...latencies)];
  const [cheapest, dearest] = [Math.min(...costs), Math.max(...costs)];
  const margin = dearest > 1.0001 * cheapest ? 0.05 * (dearest - cheapest) : dearest / 2;
  const x = linearAxis(
    Math.max(0, cheapest - margin),
    dearest + margin,
    (it) => `${Number((100 * it).toPrecision(6))}%`,
  );
  const y = high > 20 * low ? logAxis(Math.max(LEAST_LATENCY, low), high, seconds) : linearAxis(0, high, seconds);
  const point = (/** @type {Judged} */ { fate, changes, verdict, prediction: { cost, latency_seconds: latency } }) => {
    const cx = across(x.share(cost.expected));
    return h(
      `g.candidate.${fate}`,
      null,
      h("title", null, `${changes}: ${verdict}\np99 ${rangeText(latency, seconds)}, cost ${rangeText(cost, percent)}`),
      h("line", { x1: cx, x2: cx, y1: up(y.share(latency.low)), y2: up(y.share(latency.high)) }),
      h("circle", { cx, cy: up(y.share(latency.expected)), r: fate === "chosen" ? 7 : 4.5 }),
    );
  };
  const isTied = judged.length > 1 && dearest - cheapest < TIED_COST;
  const chosenLast = judged.toSorted((a, b) => Number(a.fate === "chosen") - Number(b.fate === "chosen"));
  return h(
    "figure.chart.scatter",
    null,
    h("figcaption", null, h("h3", null, "p99 latency against cost")),
    h(
      "div.plot",
      null,
      h(
        "svg",
        { role: "img", "aria-label": `${plural(judged.length, "candidate")}, which the table lists` },
        grid(x, y),
        slo !== undefined && sloLine(y, slo),
        chosenLast.map(point),
      ),
    ),
    h(
      "ul.legend",
      null,
      h("li.chosen", null, "Chosen"),
      h("li.passed", null, "Would do"),
      h("li.rejected", null, "Rejected"),
      h(
        "li.bare",
        null,
        isTied
          ? "Their costs are as good as tied, so the smallest that would do wins"
          : "Cost is a share of the limits",
      ),
    ),
  );
}

/** @param {Judged[]} judged */
function list(judged) {
  const rows = judged.map(({ fate, changes, verdict, prediction }) =>
    h(
      "tr",
      { class: fate === "chosen" && "changed" },
      h("th", { scope: "row" }, changes),
      numberCell(rate(prediction.throughput.expected)),
      numberCell(seconds(prediction.latency_seconds.expected)),
      numberCell(`${number(100 * prediction.cost.expected)}%`),
      cell(badge(fate === "chosen" ? "info" : fate === "passed" ? "good" : "plain", verdict)),
    ),
  );
  return table(["Candidate", ">Capacity", ">p99", ">Cost", "Verdict"], rows);
}
