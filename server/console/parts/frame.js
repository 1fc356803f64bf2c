// What a topology's pages share: its name, state, tabs, controls and alarms.

import { pathOf, serverTime } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, about } from "../core/feed.js";
import { duration, moment, words } from "../core/format.js";
import { action, change, confirmed, whyReadOnly } from "./actions.js";
import { MODES, holdBadge, stateBadge } from "./standing.js";
import { badge, banner, bound, empty, loaded, note, prose, storeBanner } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */

const TABS = { Live: "", Review: "/review", Models: "/models" };

/** @param {string} name @returns {Feed<Api.Status>} */
export const statusFeed = (name) => new Feed(pathOf(name), 1);

/** @param {Feed<Api.Status>} feed @param {keyof TABS} tab @param {(status: Api.Status) => Child} body */
export function frame(feed, tab, body) {
  if (feed.refusal?.status === 404) {
    return empty("No such topology", feed.refusal.message, h("a.button", { href: "#/" }, "Go to the overview"));
  }
  return loaded(feed, (status) => [heading(status), tabs(status, tab), troubles(status), body(status)]);
}

/** @param {Api.Status} status */
function heading(status) {
  const { name, mode } = status;
  return h(
    "div.heading",
    null,
    h(
      "div.row",
      null,
      h("h1", null, name),
      stateBadge(status),
      note(`for ${duration(serverTime() - status.since)}`),
      mode && badge("plain", `Tuning: ${mode}`, MODES[mode]),
      holdBadge(status),
    ),
    about.value?.takes_submissions &&
      h(
        "div.row",
        null,
        about.value.role === "viewer" && note(whyReadOnly()),
        action("Edit manifest", () => (location.hash = `/submit/${encodeURIComponent(name)}`)),
        ["inactive", "finished", "failed"].includes(status.state)
          ? action("Activate", () => change(`${pathOf(name)}/activate`), { kind: "primary" })
          : action("Deactivate", () => deactivate(name)),
      ),
  );
}

/** @param {string} name */
async function deactivate(name) {
  const request = { drain: false };
  const consequences = [
    h("p", null, "It stops reading and finishes what it has read. Activating it resumes from there."),
    h(
      "label.check",
      null,
      h("input", { type: "checkbox", ...bound(request, "drain") }),
      "Drain: treat the stop as the end of the input, which fires unfinished windows",
    ),
  ];
  if (await confirmed(`Deactivate ${name}?`, consequences, "Deactivate"))
    await change(`${pathOf(name)}/deactivate`, request);
}

/** @param {Api.Status} status @param {keyof TABS} current */
function tabs({ name, recommendation }, current) {
  const links = Object.entries(TABS).map(([label, ending]) =>
    h(
      "a",
      { href: `#${pathOf(name)}${ending}`, "aria-current": label === current && "page" },
      label,
      label === "Review" && recommendation && h("span.count", { title: "A recommendation waits" }, "1"),
    ),
  );
  return h("nav.tabs", { "aria-label": "Topology" }, links);
}

/** @param {Api.Status} status */
function troubles({ alarms, failure, state, store_outage }) {
  // That alarm repeats the failure.
  const raised = alarms.filter(({ alarm }) => !failure || alarm !== "topology_failed");
  return [
    storeBanner(store_outage),
    failure &&
      banner("bad", state === "restarting" ? "It failed, and will start again:" : "It failed:", prose(failure)),
    raised.map((it) =>
      banner("bad", `${words(it.alarm)}:`, [prose(it.message), " ", note(`(raised at ${moment(it.since)})`)]),
    ),
  ];
}
