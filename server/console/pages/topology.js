// One topology as it runs.

import { pathOf, serverTime } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import {
  NONE,
  bytes,
  capital,
  count,
  duration,
  moment,
  number,
  percent,
  plural,
  rate,
  seconds,
} from "../core/format.js";
import { Timeline } from "../parts/chart.js";
import { dag, operatorTable } from "../parts/dag.js";
import { frame, statusFeed } from "../parts/frame.js";
import { createTap, errorCards } from "../parts/records.js";
import { costOf, isOutsideSlo, latencyOf, latencyText, shareText, sloKept } from "../parts/standing.js";
import { banner, card, empty, loaded, note, prose, segments, tile } from "../parts/widgets.js";
import { workers } from "../parts/workers.js";

const REDEPLOYS_LISTED = 50;
/** @type {[number, string][]} */
const SPANS = [
  [900, "15 min"],
  [3600, "1 h"],
  [21_600, "6 h"],
  [86_400, "1 day"],
  [604_800, "1 week"],
];

/** @param {string} name @param {URLSearchParams} query @returns {import("../core/feed.js").Page} */
export function topologyPage(name, query) {
  /** @type {(span: number) => Feed<Api.Series>} */
  const seriesOver = (span) => new Feed(`${pathOf(name)}/series?seconds=${span}`, Math.min(30, span / 450));
  let [span] = SPANS.find(([it]) => String(it) === query.get("span")) ?? SPANS[0];
  let series = seriesOver(span);
  /** @type {Feed<Api.Errors>} */
  const errors = new Feed(`${pathOf(name)}/errors`, 5);
  const [status, timeline, tap] = [statusFeed(name), new Timeline(), createTap()];

  function choose(/** @type {number} */ chosen) {
    const earlier = series;
    earlier.stop();
    [span, series] = [chosen, seriesOver(chosen)];
    // The old charts stay until the new ones come, so that the page keeps its height.
    series.value = earlier.value;
    series.refresh();
    history.replaceState(null, "", `#${pathOf(name)}?span=${span}`);
  }

  const view = () =>
    frame(status, "Live", (it) => [
      it.recommendation &&
        banner(
          "info",
          `Recommended: ${it.recommendation.changes}.`,
          prose(capital(it.recommendation.reason)),
          h("a.button.primary", { href: `#${pathOf(name)}/review` }, "Review it"),
        ),
      tiles(it),
      it.partitions !== null && workers(it, it.partitions),
      it.operators.length > 0 && operators(it),
      card(
        "History",
        segments("Span", SPANS, span, choose),
        loaded(series, (value) => charts(timeline, value, it)),
      ),
      errorCards(errors, it),
      tap(it),
    ]);
  return {
    title: name,
    view,
    get feeds() {
      return [status, series, errors];
    },
  };
}

/** @param {Api.Status} status */
function tiles(status) {
  const { now, slo, totals, week } = status;
  return h(
    "dl.tiles",
    null,
    tile("Rate", now ? rate(now.rate) : NONE, `${count(totals.records_in)} in, ${count(totals.records_out)} out`),
    tile(
      "p99 latency",
      latencyText(status),
      slo && `SLO ${seconds(slo.latency_seconds)}`,
      isOutsideSlo(status) ? "bad" : "plain",
    ),
    tile("Lag", now ? count(now.lag) : NONE, "records unread"),
    tile("SLO kept", shareText(sloKept(status)), week && `of ${duration(week.seconds)} of running`),
    tile("Cost", shareText(costOf(status)), status.cost_basis && `of its limits, as ${status.cost_basis}`),
    tile("Saving", shareText(status.saving), "against the week's peak"),
  );
}

/** @param {Api.Status} status */
function operators(status) {
  const { configuration, totals } = status;
  const facts = configuration && [
    plural(configuration.threads, "thread"),
    `${bytes(configuration.queue_bytes)} queues`,
    plural(totals.checkpoints, "checkpoint"),
    plural(totals.restarts, "restart"),
    plural(totals.late_records, "late record"),
  ];
  return card(
    "Operators",
    note(facts?.join(" · ") ?? "Not running"),
    dag(status),
    configuration &&
      h(
        "details",
        null,
        h("summary", null, "All figures, over the last five seconds"),
        operatorTable(status.operators),
      ),
  );
}

/** @param {Timeline} timeline @param {Api.Series} series @param {Api.Status} status */
function charts(timeline, { points, redeploys, step_seconds: step }, { slo }) {
  if (!points.length)
    return empty(
      "Nothing in this span",
      "Charts fill in while the topology runs. A longer span may have earlier runs.",
    );
  timeline.cover(
    points.map((it) => it.at),
    serverTime(),
    2 * step + 3,
    redeploys,
  );
  const line = (/** @type {(point: Api.Point) => number | null} */ figure) => [{ values: points.map(figure) }];
  const hasOptional = points.some((it) => it.optional_coverage !== null);
  return [
    h(
      "div.charts",
      null,
      timeline.chart(
        "Rate",
        line((it) => it.rate),
        { format: rate },
      ),
      timeline.chart("p99 latency", line(latencyOf), { format: seconds, slo: slo?.latency_seconds }),
      timeline.chart(
        "Executors",
        line((it) => it.executors),
        { format: number, top: 5 },
      ),
      timeline.chart(
        "Lag",
        line((it) => it.lag),
        { format: count, top: 4 },
      ),
      timeline.chart(
        "CPU, in cores",
        line((it) => it.cores),
        { format: number },
      ),
      timeline.chart(
        "Memory",
        line((it) => it.memory_bytes),
        { format: bytes, isBinary: true },
      ),
      timeline.chart(
        "Block interval",
        line((it) => it.block_interval_ms / 1e3 || null),
        { format: seconds },
      ),
      hasOptional &&
        timeline.chart(
          "Optional coverage",
          line((it) => it.optional_coverage),
          { format: percent, top: 1 },
        ),
    ),
    h(
      "ul.legend",
      null,
      h("li.mark", null, "Redeploy"),
      h(
        "li.bare",
        null,
        step > 1 ? `A point covers up to ${duration(step)}, with its worst latency and lag` : "A point is one second",
      ),
    ),
    redeploys.length > 0 &&
      h(
        "details",
        null,
        h(
          "summary",
          null,
          `${plural(redeploys.length, "redeploy")} in this span${redeploys.length > REDEPLOYS_LISTED ? `, the latest ${REDEPLOYS_LISTED} listed` : ""}`,
        ),
        h(
          "ol.entries",
          null,
          redeploys
            .slice(-REDEPLOYS_LISTED)
            .reverse()
            .map((it) => h("li", null, h("p", null, note(moment(it.at)), " ", prose(it.message)))),
        ),
      ),
  ];
}
