// A topology's own records: those that pass now, and those that it could not use.

import { Refusal, get, pathOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/feed.js";
import { moment, plural, words } from "../core/format.js";
import { button } from "./actions.js";
import { badge, banner, bound, card, empty, loaded, note, prose, select } from "./widgets.js";

/** @import { Feed } from "../core/feed.js" */

/** Returns the view of a tap, which keeps what it last took. */
export function createTap() {
  const choice = { stream: "" };
  /** @type {Api.Tapped | Refusal | null} */
  let taken = null;
  let isListening = false;

  async function listen(/** @type {string} */ name) {
    isListening = true;
    redraw();
    taken = await get(`${pathOf(name)}/tap?${new URLSearchParams(choice)}`).catch(Refusal.from);
    isListening = false;
    redraw();
  }

  function result() {
    if (taken instanceof Refusal) return banner("warn", "Nothing was tapped:", prose(taken.message));
    if (!taken)
      return h(
        "p.note",
        null,
        "Shows up to 20 records that pass in the next two seconds, without the fields that nothing reads.",
      );
    if (!taken.records.length)
      return empty("No record passed", "The stream was quiet for two seconds. Try again, or tap one further upstream.");
    return h("pre.records", { tabindex: 0 }, taken.records.join("\n"));
  }

  return (/** @type {Api.Status} */ { name, state, streams }) => {
    if (!streams.includes(choice.stream)) choice.stream = streams[0] ?? "";
    const whyNot = (state !== "running" && "It is not running.") || (isListening && "It is listening.");
    const controls = h(
      "div.row",
      null,
      select(
        { "aria-label": "Stream", ...bound(choice, "stream", () => (taken = null)) },
        streams.map((it) => [it, it]),
      ),
      button(isListening ? "Listening…" : "Tap", () => listen(name), { whyNot }),
    );
    return streams.length > 0 && card("Tap", controls, result());
  };
}

/** @param {Feed<Api.Errors>} feed @param {Api.Status} status */
export function errorCards(feed, { totals }) {
  return h(
    "div.halves",
    null,
    card(
      "Errors and alarms",
      null,
      loaded(feed, ({ notices }) => noticeList(notices)),
    ),
    card(
      "Dead letters",
      note(`${plural(totals.dead_letters, "record")} since the server started`),
      loaded(feed, ({ dead_letters }) => letterList(dead_letters)),
    ),
  );
}

/** @param {Api.Notice[]} notices */
function noticeList(notices) {
  if (!notices.length) return empty("Nothing has gone wrong", "Alarms, warnings and failures are listed here.");
  return h(
    "ol.entries",
    null,
    notices
      .toReversed()
      .map(({ at, kind, message }) =>
        h(
          "li",
          null,
          h(
            "div.row",
            null,
            badge(kind === "cleared" ? "good" : kind === "warning" ? "warn" : "bad", words(kind)),
            note(moment(at)),
          ),
          h("p", null, prose(message)),
        ),
      ),
  );
}

/** @param {Api.DeadLetter[]} letters */
function letterList(letters) {
  if (!letters.length)
    return empty("None to show", "A record that cannot be used is listed here, unless a component reads `id.errors`.");
  return h(
    "ol.entries",
    null,
    letters
      .toReversed()
      .map(({ component, place, reason, record }) =>
        h(
          "li",
          null,
          h("div.row", null, h("strong", null, component), note(place)),
          h("p", null, prose(reason)),
          h("pre", null, record),
        ),
      ),
  );
}
