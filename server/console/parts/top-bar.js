// The bar above every page.

import { connection, hasToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { about, redraw } from "../core/feed.js";
import { badge } from "./widgets.js";

const THEME = "orientstream-theme";
const THEMES = ["system", "light", "dark"];
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? THEMES[0];

function nextTheme() {
  root.dataset.theme = THEMES[(THEMES.indexOf(root.dataset.theme ?? "") + 1) % THEMES.length];
  localStorage.setItem(THEME, root.dataset.theme);
  redraw();
}

/** @param {string} section The first part of the route. @param {() => void} signOut */
export function topBar(section, signOut) {
  const server = connection.needsToken ? null : about.value;
  const link = (/** @type {string} */ to, /** @type {string} */ label) =>
    h("a", { href: `#/${to}`, "aria-current": to === section && "page" }, label);
  return h(
    "header.top",
    null,
    h(
      "button.skip.button",
      { type: "button", onclick: () => document.querySelector("main")?.focus() },
      "Skip to the content",
    ),
    h(
      "a.brand",
      { href: "#/", title: server && `Version ${server.version}` },
      h("img", { src: new URL("../icon.svg", import.meta.url).href, alt: "" }),
      "OrientStream",
    ),
    !connection.needsToken &&
      h(
        "nav",
        { "aria-label": "Pages" },
        link("", "Overview"),
        server?.takes_submissions !== false && link("submit", "Submit"),
        link("changes", "Changes"),
      ),
    h(
      "div.row.end",
      null,
      connection.isLost ? badge("bad", "Disconnected") : server && h("span.live", null, "Live"),
      server &&
        hasToken() && [
          h("span.who", null, server.who),
          badge("plain", server.role),
          h("button.quiet", { type: "button", onclick: signOut }, "Sign out"),
        ],
      h("button.quiet", { type: "button", onclick: nextTheme }, `Theme: ${root.dataset.theme}`),
    ),
  );
}
