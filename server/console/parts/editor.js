// A text area with line numbers, and with each problem written at its line.

import { h } from "../core/dom.js";
import { prose } from "./widgets.js";

/** @import { Props } from "../core/dom.js" */

const LEAST_LINES = 24;

/** @param {Props} props With the `value`. @param {Api.Problem[]} problems */
export function editor(props, problems) {
  /** @type {string[]} */
  const lines = props.value.split("\n");
  const firsts = problems.filter((it, at) => it.line !== problems[at - 1]?.line);
  const marks = firsts.map(({ line, message }) =>
    h(
      "div.problem",
      { "data-line": line, css: { "--line": line - 1, "--length": lines[line - 1]?.length ?? 0 } },
      prose(message),
    ),
  );
  const rows = Math.max(LEAST_LINES, lines.length + 1);
  return h(
    "div.editor",
    null,
    h("pre.gutter", { "aria-hidden": "true" }, lines.map((_, at) => at + 1).join("\n")),
    h(
      "div.sheet",
      null,
      h("div", { "aria-hidden": "true" }, marks),
      h("textarea", {
        id: "manifest",
        "aria-label": "Manifest",
        rows,
        wrap: "off",
        spellcheck: "false",
        autocapitalize: "off",
        ...props,
      }),
    ),
  );
}

/** @param {Api.Problem} problem */
function goTo({ line, column }) {
  const area = /** @type {HTMLTextAreaElement} */ (document.getElementById("manifest"));
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  // The server counts characters, and the browser UTF-16 units.
  const at = start + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  area.focus({ preventScroll: true });
  area.setSelectionRange(at, at);
  document.querySelector(`.problem[data-line="${line}"]`)?.scrollIntoView({ block: "nearest" });
}

/** @param {Api.Problem[]} problems */
export function problemList(problems) {
  return h(
    "ol.entries",
    null,
    problems.map((it) =>
      h(
        "li",
        null,
        h(
          "div",
          null,
          h("button.link", { type: "button", onclick: () => goTo(it) }, `Line ${it.line}, column ${it.column}`),
        ),
        h("p", null, prose(it.message)),
        h("p.note", null, prose(it.fix)),
      ),
    ),
  );
}

/** @param {string} difference A unified diff. */
export function differenceView(difference) {
  const kind = (/** @type {string} */ line) => ({ "+": "added", "-": "removed", "@": "note" })[line[0]];
  return h(
    "pre.difference",
    { tabindex: 0 },
    difference
      .trimEnd()
      .split("\n")
      .map((line) => h("div", { class: kind(line) }, line)),
  );
}
