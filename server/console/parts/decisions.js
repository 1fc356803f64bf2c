// Past decisions, and how their predictions turned out.

import { pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { FIGURES, moment, words } from "../core/format.js";
import { changesText, rangeText } from "./comparison.js";
import { badge, cell, note, numberCell, table } from "./widgets.js";

/** @import { Tone } from "./widgets.js" */

/** @type {Record<Api.Decision["status"], Tone>} */
const STATUSES = {
  applied: "good",
  approved: "good",
  pending: "info",
  rejected: "plain",
  expired: "plain",
  rolled_back: "warn",
  undo: "warn",
};
/** @type {Record<string, Tone>} */
const VERDICTS = { as_predicted: "good", missed: "warn", hurt: "bad" };

/** @param {Api.Decision} decision */
export const statusBadge = ({ status }) => badge(STATUSES[status], words(status));

/** @param {Api.Decision} decision */
export function verdictBadge({ measured }) {
  if (!measured) return null;
  if (measured.verdict) return badge(VERDICTS[measured.verdict], words(measured.verdict));
  return badge("plain", measured.draining ? "Had a backlog" : "At another load", "There was nothing to compare.");
}

/** @param {Api.Decision[]} decisions */
export function trackRecord(decisions) {
  const verdicts = decisions.flatMap(({ measured }) => measured?.verdict ?? []);
  const kept = verdicts.filter((it) => it === "as_predicted").length;
  return verdicts.length > 0 && note(`${kept} of ${verdicts.length} that could be checked turned out as predicted`);
}

/** @param {Api.Decision} decision @param {"latency_seconds" | "cores" | "memory_bytes"} figure */
function outcome({ predicted, measured }, figure) {
  const [{ format }, value] = [FIGURES[figure], measured?.[figure]];
  return numberCell(value ? h("div", null, format(value)) : null, note(rangeText(predicted[figure], format)));
}

/** @param {string} name @param {Api.Decision[]} decisions @param {number | undefined} shown */
export function decisionTable(name, decisions, shown) {
  const rows = decisions.map((it) =>
    h(
      "tr",
      { key: it.id, class: it.id === shown && "changed" },
      h("td.when", null, moment(it.recorded_at)),
      h(
        "th",
        { scope: "row" },
        h("a", { href: `#${pathOf(name)}/review/${it.id}` }, changesText(it.from, it.to) || "No change"),
      ),
      cell(statusBadge(it)),
      outcome(it, "latency_seconds"),
      outcome(it, "cores"),
      outcome(it, "memory_bytes"),
      cell(verdictBadge(it)),
    ),
  );
  return [
    table(["When", "Change", "Status", ">p99 latency", ">Cores", ">Memory", "Turned out"], rows),
    h("p.note", null, "What was measured afterwards stands above the interval that was predicted."),
  ];
}
