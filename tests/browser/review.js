// An operator submits a topology, sees it fall behind, and approves what the sidecar recommends.
// `tests/end_to_end/console.rs` runs this, and raises the load when it is told to.

import assert from "node:assert/strict";

import { address, button, link, region, setting, shows, signIn, watchFaults, withPage } from "./browser.js";

const [MANIFEST, MARKUP] = [setting("MANIFEST"), setting("MARKUP")];
const GROWTH = /owner \d+ → (\d+)/;

const latencyTile = (page) => page.locator(".tile", { hasText: "p99 latency" });
const tab = (page, name) => link(page.getByRole("navigation", { name: "Topology" }), name).click();
const owner = (page) => page.getByRole("listitem", { name: "owner", exact: true });

async function showsAsText(page, scope, markup = MARKUP) {
  await shows(scope, markup);
  assert.equal(await page.locator("#injected").count(), 0, "markup became an element");
}

async function submit(page) {
  await link(page, "Submit a manifest").click();
  const editor = page.getByRole("textbox", { name: "Manifest" });
  await editor.fill(MANIFEST.replace("name: enrich", `name: ${MARKUP}`));
  await button(page, "Submit").click();
  await showsAsText(page, region(page, "Result"));
  const line = MANIFEST.split("\n").indexOf("name: enrich") + 1;
  assert.equal(await page.locator(".problem").first().getAttribute("data-line"), String(line));
  await editor.fill(MANIFEST);
  await button(page, "Submit").click();
  await page.getByRole("heading", { name: "enrich", exact: true }).waitFor();
  await shows(owner(page), "×1");
}

async function readRecords(page) {
  console.log("start the load");
  await showsAsText(page, region(page, "Dead letters"));
  await page.getByLabel("Stream").selectOption("owner");
  await button(page, "Tap").click();
  await showsAsText(page, region(page, "Tap"));
}

async function fallBehind(page) {
  console.log("raise the load");
  await latencyTile(page).and(page.locator(".bad")).waitFor();
  await page.locator(".operator.saturated", { hasText: "owner" }).getByText("Bottleneck").waitFor();
  assert.equal(await owner(page).locator(".executors").innerText(), "×1", "it changed without approval");
}

async function review(page) {
  await link(page, "Overview").click();
  await link(page, GROWTH).click();
  const decision = region(page, /^Decision \d+/).filter({ hasText: "Pending" });
  await shows(decision.locator("tr.changed").first(), "owner");
  await shows(decision, "90% interval");
  await decision.locator(".candidate.chosen").first().waitFor();
}

/** Returns the server's message. A recommendation may expire before the click, and then another comes. */
async function answer(page, verb) {
  for (let tries = 0; tries < 5; tries++) {
    await shows(region(page, "Recommendation"), GROWTH);
    const answered = page.waitForResponse(/\/(approve|reject)$/);
    await button(page, verb).click();
    const response = await answered;
    if (response.status() === 409) continue;
    const { message } = await response.json();
    await shows(page.locator(".toast.good"), message.replaceAll("`", ""));
    return message;
  }
  assert.fail(`${verb} was refused each time`);
}

async function approveAndRecover(page) {
  const executors = Number(GROWTH.exec(await answer(page, "Approve"))[1]);
  assert.ok(executors > 1);
  await shows(region(page, "Past decisions"), "Approved");
  await tab(page, "Live");
  await shows(owner(page), new RegExp(`^×${executors}$`));
  await page.locator(".chart", { hasText: "p99 latency" }).locator(".mark circle").first().waitFor();
  // A second in which no record ended shows a dash, which is no recovery.
  await latencyTile(page)
    .and(page.locator(".plain"))
    .locator(".figure", { hasText: /^[\d.]+ms$/ })
    .waitFor();
}

async function askWhatIf(page) {
  await tab(page, "Review");
  await button(page, "What if the rate doubles?").click();
  await shows(region(page, "What if"), /At .*\/s with an SLO of 1s/);
  await button(page, "What if the SLO were 200 ms?").click();
  await shows(region(page, "What if"), /At .*\/s with an SLO of 200ms/);
  await region(page, "What if").locator(".candidate.chosen").first().waitFor();
}

async function rollBackAndReject(page) {
  await button(page, "Roll back").click();
  await button(page.getByRole("dialog"), "Roll back").click();
  await shows(region(page, "Past decisions"), "Rolled back");
  await answer(page, "Reject");
  await shows(region(page, "Past decisions"), "Rejected");
}

async function readModelsAndChanges(page) {
  await tab(page, "Models");
  await shows(region(page, "Learners"), "Hoeffding tree");
  await link(page, "Changes").click();
  await showsAsText(page, page.getByRole("row", { name: /approve \d+ redeployed owner/ }), setting("OPERATOR_NAME"));
}

await withPage(async (page) => {
  const faults = watchFaults(page, ["status of 401", "status of 409", "status of 422"]);
  await page.goto(address("/"));
  await signIn(page, setting("OPERATOR_TOKEN"));
  await showsAsText(page, page.getByRole("banner"), setting("OPERATOR_NAME"));
  await submit(page);
  await readRecords(page);
  await fallBehind(page);
  await review(page);
  await approveAndRecover(page);
  await askWhatIf(page);
  await rollBackAndReject(page);
  await readModelsAndChanges(page);
  assert.deepEqual(faults, []);
});
