// Prints, for each page, the median time in ms from navigation until its data is drawn.
// It takes CONSOLE_URL and TOPOLOGY. Pages are reached from within the console, and fetch all their data anew.
// `first_load` is the overview in a blank tab, with the console's own files.

import assert from "node:assert/strict";

import { address, setting, watchFaults, withPage } from "./browser.js";

const OPENINGS = 5;
const topology = `/topologies/${setting("TOPOLOGY")}`;
/** Each page's route, and what only its data can put on it. */
const PAGES = {
  overview: ["/", "tbody tr"],
  topology_15_min: [`${topology}?span=900`, ".chart path.line"],
  topology_week: [`${topology}?span=604800`, ".chart path.line"],
  review: [`${topology}/review`, "[aria-label='Past decisions'] :is(table, .empty)"],
  models: [`${topology}/models`, "[aria-label='Learners']"],
};

/** Runs in the page. The console draws in an animation frame, so the next task comes after the paint. */
function defineDrawn() {
  // The page that is being left may be drawn once more, so the title says whose drawing this is.
  window.nextDrawn = (left) =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (document.title === left || !document.querySelector("main[aria-busy=false]")) return;
        observer.disconnect();
        setTimeout(() => resolve(performance.now()));
      });
      observer.observe(document, { subtree: true, childList: true, attributeFilter: ["aria-busy"] });
    });
  window.firstDrawn = window.nextDrawn();
}

/** Runs in the page. */
async function navigate(route) {
  const [drawn, start] = [window.nextDrawn(document.title), performance.now()];
  location.hash = route;
  return (await drawn) - start;
}

async function median(page, data, open) {
  const times = [];
  while (times.length < OPENINGS) {
    times.push(await open());
    assert.ok(await page.locator(data).count(), `${page.url()} shows no data`);
  }
  return Math.round(times.sort((a, b) => a - b)[(OPENINGS - 1) / 2]);
}

await withPage(async (page) => {
  const [faults, medians] = [watchFaults(page), {}];
  await page.addInitScript(defineDrawn);
  medians.first_load = await median(page, PAGES.overview[1], async () => {
    await page.goto("about:blank");
    await page.goto(address("/"));
    return page.evaluate(() => window.firstDrawn);
  });
  for (const [name, [route, data]] of Object.entries(PAGES)) {
    medians[name] = await median(page, data, async () => {
      await page.evaluate(navigate, "/changes");
      return page.evaluate(navigate, route);
    });
  }
  assert.deepEqual(faults, []);
  console.log(JSON.stringify(medians));
});
