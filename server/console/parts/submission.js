// The parts of the page that submits a manifest: an example, the options, and what a dry run found.

import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { announce } from "./actions.js";
import { differenceView } from "./editor.js";
import { MODES } from "./standing.js";
import { badge, banner, bound, card, cell, field, prose, select, table } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {{manifest: string, folder: string, tuning: string, overwrite: boolean, set: string[][]}} Draft */

export const EXAMPLE = `version: 1
name: word-count

slo:
  latency: 1s

spouts:
  sentences:
    type: generator
    dataset: sentences
    rate: 2000/s

bolts:
  words:
    type: split
    from: sentences
    field: line
    into: word
  counts:
    type: aggregate
    from: words
    group_by: [word]
    compute:
      count: count(*)

sinks:
  out:
    type: count
    from: counts
`;

/** @param {(text: string) => void} fill */
export function opener(fill) {
  const onchange = async (/** @type {{target: HTMLInputElement}} */ { target }) => {
    const file = target.files?.[0];
    if (file && file.size > 2 ** 20)
      announce("bad", `\`${file.name}\` is larger than the 1MiB that a manifest may have`);
    else if (file) fill(await file.text());
    target.value = "";
  };
  return h(
    "label.button",
    null,
    "Open a file",
    h("input.unseen", { type: "file", accept: ".yaml,.yml,.json", onchange }),
  );
}

/** @param {Draft} draft @param {() => void} edited */
export function options(draft, edited) {
  const modes = [["", "As in the manifest"], ...Object.keys(MODES).map((mode) => [mode, mode])];
  // There is always a row to type the next parameter in.
  if (draft.set.at(-1)?.join("") !== "") draft.set.push(["", ""]);
  const parameters = draft.set.map((pair) =>
    h(
      "div.pair",
      null,
      h("input", { "aria-label": "Parameter", placeholder: "name", ...bound(pair, 0, edited) }),
      h("input", { "aria-label": "Value", placeholder: "value", ...bound(pair, 1, edited) }),
    ),
  );
  return card(
    "Options",
    null,
    field("Tuning", select(bound(draft, "tuning", edited), modes)),
    h("div.field", null, h("span", null, "Parameters"), parameters),
    field(
      "Folder where its paths start",
      h("input", { placeholder: "The server's working directory", ...bound(draft, "folder", edited) }),
    ),
    h(
      "label.check",
      null,
      h("input", { type: "checkbox", ...bound(draft, "overwrite", edited) }),
      "File sinks may replace files that have content",
    ),
  );
}

/** @param {Api.Submitted} reply @param {Record<string, boolean>} mayDrop @param {Child} proceed */
export function dryRun({ name, replaces, difference, state, explanation, folder }, mayDrop, proceed) {
  const rows = state.map(({ component, fate, why }) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, component),
      cell(badge(fate === "kept" ? "good" : fate === "fresh" ? "plain" : "bad", words(fate))),
      cell(
        why && prose(why),
        fate === "dropped" &&
          h(
            "label.check",
            null,
            h("input", { type: "checkbox", ...bound(mayDrop, component) }),
            `Drop the state of ${component}`,
          ),
      ),
    ),
  );
  return [
    banner(
      replaces ? "warn" : "good",
      "The manifest is valid.",
      replaces && prose(`\`${name}\` exists, and would be replaced in place.`),
    ),
    replaces &&
      (difference ? differenceView(difference) : h("p.note", null, "It is the same as the one that was submitted.")),
    rows.length > 0 && table(["Component", "State", ""], rows),
    h("details", { open: !replaces }, h("summary", null, "Plan"), h("pre", { tabindex: 0 }, explanation)),
    h("p.note", null, prose(`Its paths start at \`${folder}\`.`)),
    h("div", null, proceed),
  ];
}
