// Prints, for each page, the median time in ms from navigation until its data is drawn.
// Each opening loads the console anew, with nothing cached. It takes CONSOLE_URL and TOPOLOGY.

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
function timeDrawing() {
  window.drawn = new Promise((resolve) => {
    const look = () => document.querySelector("main[aria-busy=false]") && setTimeout(() => resolve(performance.now()));
    new MutationObserver(look).observe(document, { subtree: true, childList: true, attributeFilter: ["aria-busy"] });
  });
}

await withPage(async (page) => {
  const [faults, medians] = [watchFaults(page), {}];
  await page.addInitScript(timeDrawing);
  for (const [name, [route, data]] of Object.entries(PAGES)) {
    const times = [];
    while (times.length < OPENINGS) {
      await page.goto("about:blank");
      await page.goto(address(route));
      times.push(await page.evaluate(() => window.drawn));
      assert.ok(await page.locator(data).count(), `${name} shows no data`);
    }
    medians[name] = Math.round(times.sort((a, b) => a - b)[(OPENINGS - 1) / 2]);
  }
  assert.deepEqual(faults, []);
  console.log(JSON.stringify(medians));
});
