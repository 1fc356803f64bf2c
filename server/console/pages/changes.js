// Who changed what.

import { pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { moment } from "../core/format.js";
import { bound, card, cell, empty, loaded, note, prose, table } from "../parts/widgets.js";

/** @returns {import("../core/feed.js").Page} */
export function changesPage() {
  /** @type {Feed<Api.Changes>} */
  const feed = new Feed("/changes?limit=200", 3);
  const shown = { filter: "" };

  /** @param {Api.Changes} reply */
  function list({ changes }) {
    if (!changes.length)
      return empty(
        "Nothing has been changed",
        "Each submission, approval and redeploy is listed here, with who made it.",
      );
    const wanted = shown.filter.trim().toLowerCase();
    const matching = changes.filter((it) => `${it.who} ${it.topology} ${it.action}`.toLowerCase().includes(wanted));
    if (!matching.length) return empty("None matches", "Only the latest 200 are searched.");
    return h("div.changes", null, table(["When", "Who", "Topology", "Action", "Outcome"], matching.reverse().map(row)));
  }

  const view = () => [
    h("div.heading", null, h("h1", null, "Changes")),
    card(
      "Latest first",
      h("input", {
        type: "search",
        "aria-label": "Filter",
        placeholder: "Filter by who or what",
        ...bound(shown, "filter"),
      }),
      loaded(feed, list),
    ),
  ];
  return { title: "Changes", feeds: [feed], view };
}

/** @param {Api.Change} change */
function row({ id, at, who, from, topology, action, outcome }) {
  return h(
    "tr",
    { key: id },
    h("td.when", null, moment(at)),
    h("th", { scope: "row" }, who, from && h("div.note", null, from)),
    h("td.name", null, h("a", { href: `#${pathOf(topology)}` }, topology)),
    cell(prose(action)),
    cell(outcome === null ? note("Under way, or cut short") : prose(outcome)),
  );
}
