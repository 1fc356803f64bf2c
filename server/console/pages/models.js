// How the learners behind the predictions are doing, and the models that were trained offline.

import { pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { FIGURES, count, moment, number, percent, plural, words } from "../core/format.js";
import { Timeline } from "../parts/chart.js";
import { frame, statusFeed } from "../parts/frame.js";
import { badge, card, cell, empty, loaded, note, numberCell, segments, table } from "../parts/widgets.js";

const SURPRISES_LISTED = 50;
/** Old reports are thinned to one an hour. */
const LONGEST_GAP_SECONDS = 2 * 3600;
const CHOICES = /** @type {[Api.Figure, string][]} */ (
  Object.entries(FIGURES).map(([figure, { label }]) => [figure, label])
);
/** @type {Record<string, string>} */
const LEARNERS = { naive_bayes: "Naive Bayes" };

/** @param {string} name @returns {import("../core/feed.js").Page} */
export function modelsPage(name) {
  /** @type {Feed<Api.Models>} */
  const models = new Feed(`${pathOf(name)}/models`, 10);
  const [status, timeline] = [statusFeed(name), new Timeline()];
  /** @type {Api.Figure | undefined} */
  let chosen;

  const view = () =>
    frame(status, "Models", () =>
      loaded(models, ({ learning, versions }) => {
        const figure = chosen ?? CHOICES.find(([it]) => standings(learning, it).length)?.[0] ?? CHOICES[0][0];
        return [
          card(
            "Learners",
            segments("Figure", CHOICES, figure, (it) => (chosen = it)),
            learners(timeline, standings(learning, figure)),
          ),
          h("div.halves", null, surpriseCard(learning), card("Versions", null, versionTable(versions))),
        ];
      }),
    );
  return { title: `Models of ${name}`, feeds: [status, models], view };
}

/** @param {Api.Models["learning"]} learning @param {Api.Figure} figure */
function standings(learning, figure) {
  const reports = learning.map(({ at, figures }) => ({
    at,
    learners: figures.find((it) => it.figure === figure)?.learners ?? [],
  }));
  return reports.filter((it) => it.learners.length);
}

/** @param {Timeline} timeline @param {ReturnType<typeof standings>} reports */
function learners(timeline, reports) {
  const latest = reports.at(-1);
  if (!latest) {
    return empty(
      "Nothing learned of this figure yet",
      "Latency is learned only with no backlog, and capacity only while the topology runs flat out.",
    );
  }
  timeline.cover(
    reports.map((it) => it.at),
    latest.at,
    LONGEST_GAP_SECONDS,
  );
  const lines = (/** @type {"weight" | "error"} */ part) =>
    latest.learners.map(({ learner }) => ({
      label: LEARNERS[learner] ?? words(learner),
      values: reports.map((report) => report.learners.find((it) => it.learner === learner)?.[part] ?? null),
    }));
  return [
    h(
      "div.halves.learners",
      null,
      timeline.chart("Weight", lines("weight"), { format: percent }),
      timeline.chart("Error", lines("error"), { format: number }),
    ),
    h(
      "p.note",
      null,
      "The learners correct the structural model, each weighted by its recent error. An error of 1 is that of always predicting the mean.",
    ),
  ];
}

/** @param {Api.Models["learning"]} learning */
function surpriseCard(learning) {
  const all = learning.flatMap(({ at, figures }) =>
    figures.flatMap(({ figure, surprises }) => surprises.map((it) => ({ at, figure, ...it }))),
  );
  const outliers = all.filter((it) => it.is_outlier).length;
  const rows = all
    .slice(-SURPRISES_LISTED)
    .reverse()
    .map(({ at, figure, is_outlier, measured, expected }) =>
      h(
        "tr",
        null,
        h("td.when", null, moment(at)),
        cell(FIGURES[figure].label),
        numberCell(FIGURES[figure].format(measured)),
        numberCell(FIGURES[figure].format(expected)),
        cell(is_outlier ? badge("plain", "Outlier") : badge("warn", "Warning")),
      ),
    );
  return card(
    "Outliers and warnings",
    note(`${plural(outliers, "outlier")}, ${plural(all.length - outliers, "warning")}`),
    rows.length
      ? h("div.tall", null, table(["When", "Figure", ">Measured", ">Expected", "Kind"], rows))
      : empty("No surprises", "No measurement was far from its prediction."),
    h("p.note", null, "An outlier is set aside. A warning is learned, since similar samples were mispredicted too."),
  );
}

/** @param {Api.Model[]} versions */
function versionTable(versions) {
  if (!versions.length) {
    return empty(
      "No trained model",
      "The sidecar needs none. `orientstream profile` and `orientstream models` make and promote one.",
    );
  }
  const current = Math.max(...versions.map((it) => it.promotion ?? -Infinity));
  return table(
    [">Version", "Trained", "Method", ">Trials", "Status"],
    versions
      .toReversed()
      .map((it) =>
        h(
          "tr",
          { key: it.version },
          numberCell(it.version),
          h("td.when", null, moment(it.recorded_at)),
          cell(it.method),
          numberCell(count(it.trials)),
          cell(
            it.promotion === current
              ? badge("good", "In use")
              : it.promotion !== null && badge("plain", "Used earlier"),
          ),
        ),
      ),
  );
}
