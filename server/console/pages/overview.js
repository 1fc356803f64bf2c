// Every topology, with those that need an operator first.

import { pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, about, redraw } from "../core/feed.js";
import { NONE, bytes, number, plural, rate, seconds, words } from "../core/format.js";
import { button } from "../parts/actions.js";
import { sparkline } from "../parts/chart.js";
import { costOf, holdBadge, isOutsideSlo, latencyText, shareText, sloKept, stateBadge } from "../parts/standing.js";
import {
  badge,
  bound,
  card,
  cell,
  empty,
  loaded,
  note,
  numberCell,
  storeBanner,
  table,
  tile,
} from "../parts/widgets.js";

const ROWS_AT_FIRST = 200;
const HEADINGS = ["Topology", "State", ">Rate", ">p99 / SLO", ">SLO kept", ">Cost", ">Saving", "Attention"];

/** @returns {import("../core/feed.js").Page} */
export function overviewPage() {
  /** @type {Feed<Api.Topologies>} */
  const feed = new Feed("/topologies", 2);
  const shown = { filter: "", most: ROWS_AT_FIRST };

  function showAll() {
    shown.most = Infinity;
    redraw();
  }

  /** @param {Api.Summary[]} all */
  function list(all) {
    const wanted = shown.filter.trim().toLowerCase();
    const matching = all.filter((it) => it.name.toLowerCase().includes(wanted) || it.state === wanted);
    matching.sort((a, b) => urgency(b) - urgency(a));
    const filter = h("input", {
      type: "search",
      "aria-label": "Filter",
      placeholder: "Filter by name or state",
      ...bound(shown, "filter"),
    });
    return card(
      "Topologies",
      filter,
      matching.length
        ? h("div.overview", null, table(HEADINGS, matching.slice(0, shown.most).map(row)))
        : empty("None matches", "Try a part of a name, or a state such as `failed`."),
      matching.length > shown.most && h("div", null, button(`Show all ${matching.length}`, showAll)),
      h(
        "p.note",
        null,
        "Cost is a share of the topology's limits. SLO kept and saving cover the last week; ",
        "the saving is in reserved cost, against holding that week's dearest configuration throughout.",
      ),
    );
  }

  const view = () => [
    h("div.heading", null, h("h1", null, "Overview")),
    loaded(feed, ({ topologies, store_outage }) => [
      storeBanner(store_outage),
      topologies.length ? [tiles(topologies), list(topologies)] : welcome(),
    ]),
  ];
  return { title: "Overview", feeds: [feed], view };
}

/** A second's latency has no say, or rows would jump about. @param {Api.Summary} it */
const urgency = (it) => (it.failure || it.alarms.length ? 2 : it.recommendation ? 1 : 0);

function welcome() {
  const link = about.value?.takes_submissions && h("a.button.primary", { href: "#/submit" }, "Submit a manifest");
  return h(
    "section.card",
    null,
    empty("No topologies yet", "Submit a manifest here, or with `orientstream submit FILE`.", link),
  );
}

/** @param {Api.Summary[]} all */
function tiles(all) {
  const sum = (/** @type {(it: Api.Summary) => number} */ figure) => all.reduce((total, it) => total + figure(it), 0);
  const [running, outside] = [sum((it) => Number(it.state === "running")), sum((it) => Number(isOutsideSlo(it)))];
  const [alarms, waiting] = [sum((it) => it.alarms.length), sum((it) => Number(it.recommendation !== null))];
  const [cores, memory] = [sum((it) => it.now?.cores ?? 0), sum((it) => it.now?.memory_bytes ?? 0)];
  return h(
    "dl.tiles",
    null,
    tile("Running", running, `of ${all.length}`),
    tile("Outside the SLO", outside, "in the last second", outside ? "bad" : "plain"),
    tile("Alarms", alarms, "raised now", alarms ? "bad" : "plain"),
    tile("Recommendations", waiting, "waiting for an answer", waiting ? "info" : "plain"),
    tile("Rate", rate(sum((it) => it.now?.rate ?? 0)), "over all spouts"),
    tile("Cores", number(cores), `and ${bytes(memory)} of memory`),
  );
}

/** @param {Api.Summary} it */
function row(it) {
  const { name, now, slo, recommendation } = it;
  return h(
    "tr",
    { key: name },
    h("th.name", { scope: "row" }, h("a", { href: `#${pathOf(name)}` }, name), it.mode && h("div.note", null, it.mode)),
    cell(stateBadge(it)),
    numberCell(sparkline(it.recent_rates), h("span.steady", null, now ? rate(now.rate) : NONE)),
    numberCell(
      h("span.steady", { class: isOutsideSlo(it) && "over" }, latencyText(it)),
      slo && note(` / ${seconds(slo.latency_seconds)}`),
    ),
    numberCell(shareText(sloKept(it))),
    numberCell(shareText(costOf(it)), now && h("div.note", null, plural(now.executors, "executor"))),
    numberCell(shareText(it.saving)),
    h(
      "td.attention",
      null,
      h(
        "div.row",
        null,
        it.alarms.map(({ alarm, message }) => badge("bad", words(alarm), message)),
        recommendation &&
          h(
            "a.badge.info",
            { href: `#${pathOf(name)}/review`, title: recommendation.reason },
            `Review ${recommendation.changes}`,
          ),
        holdBadge(it),
      ),
    ),
  );
}
