// What the sidecar proposes and why, and the operator's answers to it.

import { pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { capital, moment, rate } from "../core/format.js";
import { action, change, confirmed, whyReadOnly } from "../parts/actions.js";
import { candidateView } from "../parts/candidates.js";
import { changesText, configurationTable, predictionTable } from "../parts/comparison.js";
import { decisionTable, statusBadge, trackRecord, verdictBadge } from "../parts/decisions.js";
import { frame, statusFeed } from "../parts/frame.js";
import { MODES, costOf, latencyOf } from "../parts/standing.js";
import { createWhatIf } from "../parts/what-if.js";
import { bound, card, empty, loaded, note, prose, select } from "../parts/widgets.js";

const LISTED = 20;
const HOLDS = [
  ["15m", "15 min"],
  ["1h", "1 hour"],
  ["8h", "8 hours"],
  ["24h", "1 day"],
];

/**
 * @param {string} name @param {string | undefined} id The decision to show. By default the latest.
 * @returns {import("../core/feed.js").Page}
 */
export function reviewPage(name, id) {
  /** @type {Feed<Api.Decisions>} */
  const listed = new Feed(`${pathOf(name)}/decisions?limit=${LISTED}`, 2);
  /** @type {Feed<Api.Decision> | null} */
  const asked = id ? new Feed(`${pathOf(name)}/decisions/${encodeURIComponent(id)}`, 2) : null;
  const [status, whatIf, hold] = [statusFeed(name), createWhatIf(name), { duration: "1h" }];

  const view = () =>
    frame(status, "Review", (it) => {
      const decisions = listed.value?.decisions ?? [];
      const shown = asked ? asked.value : decisions[0];
      return [
        recommendation(it, hold, listed.value?.decisions, id),
        asked?.refusal && loaded(asked, () => null),
        shown && decisionCard(shown, it),
        whatIf(it),
        card(
          "Past decisions",
          trackRecord(decisions),
          loaded(listed, () =>
            decisions.length
              ? decisionTable(name, decisions, shown?.id)
              : empty("None yet", "Each decision is listed here, with what was predicted and what was then measured."),
          ),
        ),
      ];
    });
  return { title: `Review of ${name}`, feeds: asked ? [status, listed, asked] : [status, listed], view };
}

/** @param {Api.Status} status */
function whyUntuned({ state, mode, sidecar }) {
  if (state !== "running") return "It is not running.";
  if (mode === "off") return "Its tuning is turned off.";
  return sidecar ? null : "No sidecar is tuning it.";
}

/**
 * It needs only the status, so a recommendation can be answered while the store is down.
 * @param {Api.Status} status @param {{duration: string}} hold @param {Api.Decision[] | undefined} decisions
 * @param {string | undefined} askedId
 */
function recommendation(status, hold, decisions, askedId) {
  const { name, recommendation: waiting, mode, held_seconds } = status;
  const [path, whyNot] = [pathOf(name), whyUntuned(status)];
  const last = decisions?.find((it) => it.status === "applied" || it.status === "approved");
  const hasNone = decisions && decisions.length < LISTED && !last;
  const rollBack = async () => {
    const what = last ? `undoes ${changesText(last.from, last.to)}` : "undoes the sidecar's last change";
    const consequences = h("p", null, `This ${what}, and holds the topology for 10 minutes.`);
    if (await confirmed(`Roll back ${name}?`, consequences, "Roll back")) await change(`${path}/rollback`);
  };
  return h(
    "section.card.verdict",
    { "aria-label": "Recommendation", class: waiting && "waiting" },
    h(
      "div",
      { role: "status" },
      h("h2", null, waiting ? `Recommended: ${waiting.changes}` : "No recommendation is waiting"),
      h("p", null, waiting ? prose(capital(waiting.reason)) : note(whyNot ?? (mode && MODES[mode]))),
      waiting &&
        !!askedId &&
        askedId !== String(waiting.id) &&
        h("a", { href: `#${path}/review` }, `Another decision is shown below. See this one, number ${waiting.id}.`),
      whyReadOnly() && h("p.note", null, whyReadOnly()),
    ),
    h(
      "div.row",
      null,
      // The key takes the focus from an answer whose recommendation has been replaced.
      waiting &&
        h(
          "div.row",
          { key: `answers-${waiting.id}` },
          action("Approve", () => change(`${path}/decisions/${waiting.id}/approve`), { kind: "primary" }),
          action("Reject", () => change(`${path}/decisions/${waiting.id}/reject`)),
        ),
      h(
        "div.joined",
        null,
        action("Hold", () => change(`${path}/hold`, hold)),
        select({ "aria-label": "Length of the hold", ...bound(hold, "duration") }, HOLDS),
      ),
      held_seconds !== null && action("Release", () => change(`${path}/hold`, { duration: "0s" })),
      action("Roll back", rollBack, { whyNot: whyNot || (hasNone && "The sidecar has made no change to take back.") }),
    ),
  );
}

/** @param {Api.Decision} decision @param {Api.Status} status */
function decisionCard(decision, status) {
  const { id, from, to, predicted, measured, candidates } = decision;
  const [isPending, { now }] = [decision.status === "pending", status];
  const figures = isPending
    ? { latency_seconds: latencyOf(now), cores: now?.cores, memory_bytes: now?.memory_bytes, cost: costOf(status) }
    : {
        latency_seconds: measured?.latency_seconds || null,
        cores: measured?.cores,
        memory_bytes: measured?.memory_bytes,
      };
  const load = predicted.load.bulk ? "bulk input" : rate(predicted.load.rate);
  const aside = h(
    "div.row",
    null,
    note(`made at ${moment(decision.recorded_at)}, for ${load}`),
    statusBadge(decision),
    verdictBadge(decision),
  );
  return card(
    `Decision ${id}`,
    aside,
    status.recommendation?.id !== id &&
      h("p", null, h("strong", null, changesText(from, to)), ": ", prose(decision.reason)),
    h(
      "div.sides",
      null,
      configurationTable(from, to, isPending ? ["Current", "Proposed"] : ["Before", "Proposed"]),
      predictionTable(predicted, isPending ? "Now" : "Measured", figures),
    ),
    candidateView(candidates, from, to, status.slo?.latency_seconds),
  );
}
