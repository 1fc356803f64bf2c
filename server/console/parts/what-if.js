// Asks what a topology would take at another rate or under another SLO.

import { Refusal, get, pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/feed.js";
import { button } from "./actions.js";
import { candidateView } from "./candidates.js";
import { configurationTable, predictionTable } from "./comparison.js";
import { banner, bound, card, field, form, note, prose } from "./widgets.js";

/** Returns the view, which keeps its last answer. @param {string} name */
export function createWhatIf(name) {
  const question = { rate: "", latency: "" };
  /** @type {Api.WhatIf | Refusal | null} */
  let answer = null;
  let isAsking = false;

  async function ask(preset = question) {
    if (isAsking) return;
    const given = Object.entries(Object.assign(question, preset)).map(([key, text]) => [key, text.trim()]);
    isAsking = true;
    redraw();
    answer = await get(`${pathOf(name)}/what-if?${new URLSearchParams(given.filter(([, text]) => text))}`).catch(
      Refusal.from,
    );
    isAsking = false;
    redraw();
  }

  return (/** @type {Api.Status} */ { state }) => {
    const whyNot = state !== "running" && "It is not running.";
    return card(
      "What if",
      note(isAsking ? "Working it out…" : "Asking changes nothing"),
      h(
        "div.questions",
        null,
        h(
          "div.row",
          null,
          button("What if the rate doubles?", () => ask({ rate: "2x", latency: "" }), { whyNot }),
          button("What if the SLO were 200 ms?", () => ask({ rate: "", latency: "200ms" }), { whyNot }),
        ),
        form(
          "form.row.bottom",
          ask,
          field("Rate", h("input", { size: 11, placeholder: "800/s or 3x", ...bound(question, "rate") })),
          field("SLO", h("input", { size: 7, placeholder: "500ms", ...bound(question, "latency") })),
          h("button.button", null, "Ask"),
        ),
      ),
      answer instanceof Refusal
        ? banner("warn", "There is no answer:", prose(answer.message))
        : answer && answerView(answer),
    );
  };
}

/** @param {Api.WhatIf} answer */
function answerView({ message, current, chosen, chosen_keeps_slo, candidates, latency_seconds }) {
  const { cores, memory_bytes, latency_seconds: latency, throughput, cost } = current.prediction;
  const unchanged = Object.entries({ cores, memory_bytes, latency_seconds: latency, throughput, cost });
  return [
    banner(chosen_keeps_slo ? "info" : "warn", "", prose(message)),
    h(
      "div.sides",
      null,
      configurationTable(current.configuration, chosen.configuration, ["Current", "Chosen"]),
      predictionTable(
        chosen.prediction,
        "If unchanged",
        Object.fromEntries(unchanged.map(([name, it]) => [name, it.expected])),
      ),
    ),
    candidateView(candidates, current.configuration, chosen.configuration, latency_seconds),
  ];
}
