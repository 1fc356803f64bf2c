// Checks a manifest and submits it. Nothing is replaced, and no state dropped, before that has been shown.

import { Refusal, get, pathOf, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { about, redraw } from "../core/feed.js";
import { plural } from "../core/format.js";
import { action, announce, button, whyReadOnly } from "../parts/actions.js";
import { editor, problemList } from "../parts/editor.js";
import { EXAMPLE, dryRun, opener, options } from "../parts/submission.js";
import { banner, bound, card, empty, note, prose } from "../parts/widgets.js";

/** @import { Draft } from "../parts/submission.js" */

/** @returns {Draft} */
const blank = () => ({ manifest: "", folder: "", tuning: "", overwrite: false, set: [] });
/** Edited drafts by topology, or under "" for a new one. They outlast a look at another page. */
const drafts = /** @type {Map<string, Draft>} */ (new Map());

/** @param {string} name The topology whose manifest to start from, or "". @returns {import("../core/feed.js").Page} */
export function submitPage(name) {
  const draft = drafts.get(name) ?? blank();
  /** Of the draft as it stands. @type {Api.Submitted | Refusal | null} */
  let checked = null;
  /** @type {Record<string, boolean>} */
  let mayDrop = {};
  let [isBusy, edits] = [false, 0];

  function edited() {
    drafts.set(name, draft);
    edits += 1;
    // Problems stay in view while they are being mended.
    if (!(checked instanceof Refusal)) checked = null;
    redraw();
  }

  /** @param {string} manifest */
  function fill(manifest) {
    [draft.manifest, checked] = [manifest.replace(/\r\n?/g, "\n"), null];
    edited();
  }

  async function fetchSubmitted() {
    /** @type {Api.Definition | Refusal} */
    const reply = await get(`${pathOf(name)}/manifest`).catch(Refusal.from);
    if (reply instanceof Refusal) checked = reply;
    else if (!edits) Object.assign(draft, reply, { tuning: reply.tuning ?? "", set: Object.entries(reply.set) });
    redraw();
  }

  /** @param {object} how @returns {Promise<Api.Submitted | Refusal>} */
  async function send(how) {
    const set = Object.fromEntries(draft.set.filter(([key]) => key));
    isBusy = true;
    redraw();
    const request = { ...draft, set, folder: draft.folder || null, tuning: draft.tuning || null, ...how };
    const reply = await post("/topologies", request).catch(Refusal.from);
    isBusy = false;
    redraw();
    return reply;
  }

  /** Returns whether it can be submitted with nothing to confirm. */
  async function check() {
    const [before, reply] = [edits, await send({ dry_run: true })];
    if (before !== edits) return false;
    checked = reply;
    if (reply instanceof Refusal) return false;
    mayDrop = Object.fromEntries(reply.state.filter((it) => it.fate === "dropped").map((it) => [it.component, false]));
    return !reply.replaces && !Object.keys(mayDrop).length;
  }

  /** @param {boolean} replace */
  async function submit(replace) {
    const [place, reply] = [location.hash, await send({ replace, drop_state: Object.keys(mayDrop) })];
    if (reply instanceof Refusal) return void (checked = reply);
    drafts.delete(name);
    announce("good", reply.message);
    if (location.hash === place) location.hash = pathOf(reply.name);
  }

  function result() {
    if (!checked)
      return empty(
        "Not checked yet",
        "A check changes nothing. It shows each problem at its line, the plan, and what a replacement would do to the state.",
      );
    if (checked instanceof Refusal) {
      const { problems, message } = checked;
      const summary = problems.length
        ? banner("bad", `The manifest has ${plural(problems.length, "problem")}.`, "")
        : banner("bad", "", prose(message));
      return [summary, problems.length > 0 && problemList(problems)];
    }
    const { replaces } = checked;
    const whyNot =
      (isBusy && "It is being sent.") || (Object.values(mayDrop).includes(false) && "Agree to drop the state first.");
    const verb = replaces ? `Replace ${checked.name}` : `Submit ${checked.name}`;
    return dryRun(
      checked,
      mayDrop,
      action(verb, () => submit(replaces), { kind: "primary", whyNot }),
    );
  }

  function view() {
    if (about.value?.takes_submissions === false) {
      return empty(
        "This server takes no submissions",
        "It shows the topology of a `run` or a `demo`. `orientstream serve` runs many.",
      );
    }
    const whyNot = (isBusy && "It is being sent.") || (!draft.manifest.trim() && "Write a manifest first.");
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !whyNot && !whyReadOnly()) check();
    };
    const placeholder = "Paste a manifest here.\nCtrl+Enter checks it.";
    return [
      h(
        "div.heading",
        null,
        h("h1", null, name ? `Edit ${name}` : "Submit a manifest"),
        h(
          "div.row",
          null,
          note(whyReadOnly() ?? (isBusy && "Waiting for the server…")),
          action("Check", check, { whyNot }),
          action("Submit", async () => (await check()) && submit(false), { kind: "primary", whyNot }),
        ),
      ),
      h(
        "div.submit",
        null,
        card(
          "Manifest",
          h("div.row", null, !draft.manifest && button("Use the example", () => fill(EXAMPLE)), opener(fill)),
          editor(
            { placeholder, onkeydown, ...bound(draft, "manifest", edited) },
            checked instanceof Refusal ? checked.problems : [],
          ),
        ),
        h("div.stack", null, card("Result", null, result()), options(draft, edited)),
      ),
    ];
  }

  if (name && !drafts.has(name)) fetchSubmitted();
  return { title: "Submit", feeds: [], view };
}
