// Opens the page that the address names, and draws it again whenever something changes.

import { connection } from "./core/api.js";
import { h, mount } from "./core/dom.js";
import { about, changes } from "./core/feed.js";
import { moment } from "./core/format.js";
import { changesPage } from "./pages/changes.js";
import { modelsPage } from "./pages/models.js";
import { overviewPage } from "./pages/overview.js";
import { reviewPage } from "./pages/review.js";
import { signInView, signOut } from "./pages/sign-in.js";
import { submitPage } from "./pages/submit.js";
import { topologyPage } from "./pages/topology.js";
import { outcomeView } from "./parts/actions.js";
import { topBar } from "./parts/top-bar.js";
import { banner, empty } from "./parts/widgets.js";

/** @import { Page } from "./core/feed.js" */

const drawBody = mount(document.body);
let [section, page] = route();
let isDrawDue = false;

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @returns {[string, Page]} */
function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [first, name = "", tab, id] = path.split("/").map(decoded);
  if (!first) return [first, overviewPage()];
  if (first === "submit") return [first, submitPage(name)];
  if (first === "changes") return [first, changesPage()];
  if (first === "topologies" && name) {
    if (!tab) return [first, topologyPage(name, new URLSearchParams(query))];
    if (tab === "review") return [first, reviewPage(name, id)];
    if (tab === "models") return [first, modelsPage(name)];
  }
  const view = () =>
    empty("No such page", "The address may be mistyped.", h("a.button", { href: "#/" }, "Go to the overview"));
  return [first, { title: "No such page", feeds: [], view }];
}

function disconnected() {
  const age = connection.heardAt ? `What is shown is from ${moment(connection.heardAt)}. ` : "";
  return banner("bad", "The server does not answer.", `${age}The page carries on by itself once it does.`);
}

function draw() {
  const { needsToken, isLost } = connection;
  const isLoading = !needsToken && page.feeds.some((feed) => !feed.value && !feed.refusal);
  const hadFocus = document.activeElement !== document.body;
  isDrawDue = false;
  document.title = `${needsToken ? "Sign in" : page.title} · OrientStream`;
  drawBody([
    topBar(section, signOut),
    h(
      "main",
      { tabindex: -1, "aria-busy": String(isLoading), class: isLost && "stale" },
      isLost && disconnected(),
      needsToken ? signInView() : h("div.stack.page", { key: page.title }, page.view()),
    ),
    outcomeView(),
  ]);
  // The keyboard carries on from the content when the control that it was on has gone.
  if (hadFocus && document.activeElement === document.body)
    document.querySelector("main")?.focus({ preventScroll: true });
}

function refresh() {
  for (const feed of [...page.feeds, about]) feed.refresh();
}

function open() {
  document.querySelector("dialog")?.close();
  for (const feed of page.feeds) feed.stop();
  [section, page] = route();
  refresh();
  draw();
  scrollTo(0, 0);
}

changes.addEventListener("change", () => {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
});
changes.addEventListener("refresh", refresh);
changes.addEventListener("signed-in", open);
addEventListener("hashchange", open);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
draw();
