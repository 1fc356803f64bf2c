// The console apart from tuning: signing in, replacing, holding, stopping, a viewer, and a lost server.
// `tests/end_to_end/console.rs` runs this, and stops and starts the server when it is told to.

import assert from "node:assert/strict";

import { address, button, link, region, setting, shows, signIn, watchFaults, withPage } from "./browser.js";

const heading = (page) => page.locator(".heading");

async function submitExample(page) {
  await shows(page, "No topologies yet");
  await link(page, "Submit a manifest").click();
  await button(page, "Use the example").click();
  await button(page, "Submit").click();
  await shows(heading(page), /^Running$/);
}

async function keepFocus(page) {
  await button(page, "15 min").focus();
  for (let refreshes = 0; refreshes < 3; refreshes++) await page.waitForResponse(/\/topologies\/word-count$/);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await button(page, "1 h").and(page.locator("[aria-pressed=true]:focus")).waitFor();
}

async function hold(page) {
  await link(page.getByRole("navigation", { name: "Topology" }), "Review").click();
  await page.getByLabel("Length of the hold").selectOption("8 hours");
  await button(page, "Hold").click();
  await shows(heading(page), "Held for 8 h");
  await button(page, "Release").click();
  await heading(page).getByText("Held for").waitFor({ state: "detached" });
}

async function deactivate(page) {
  await button(page, "Deactivate").click();
  await button(page.getByRole("dialog"), "Deactivate").click();
  await shows(heading(page), /^Inactive$/);
}

async function replace(page) {
  await button(page, "Edit manifest").click();
  await page.waitForFunction(() => document.querySelector("textarea")?.value);
  const [editor, result] = [page.getByRole("textbox", { name: "Manifest" }), region(page, "Result")];
  await editor.fill((await editor.inputValue()).replace("count(*)", "max(word)"));
  await button(page, "Submit").click();
  assert.match(await result.locator(".added").innerText(), /count: max\(word\)/);
  assert.equal(await button(result, "Replace word-count").isEnabled(), false, "state could be dropped unasked");
  await result.getByLabel("Drop the state of counts").check();
  await button(result, "Replace word-count").click();
  await shows(heading(page), /^Running$/);
}

async function loseServer(page) {
  console.log("stop the server");
  await shows(page.getByRole("alert"), "The server does not answer.");
  assert.equal(await button(page, "Deactivate").isEnabled(), false);
  console.log("start the server");
  await shows(page.getByRole("banner"), "Live");
  await button(page, "Deactivate").click({ trial: true });
}

async function view(page) {
  await button(page, "Sign out").click();
  await signIn(page, setting("VIEWER_TOKEN"));
  await link(page.getByRole("navigation", { name: "Topology" }), "Review").click();
  await shows(region(page, "Recommendation"), "Your token is a viewer's");
  for (const name of ["Hold", "Roll back", "Deactivate", "Edit manifest"]) {
    assert.equal(await button(page, name).isEnabled(), false, name);
  }
  await page.goto(address(`/topologies/${encodeURIComponent("<b id=injected>gone</b>")}`));
  await shows(page, "No such topology");
  assert.equal(await page.locator("#injected").count(), 0);
}

await withPage(async (page) => {
  const faults = watchFaults(page, ["status of 401", "status of 404", "status of 503", "net::ERR_"]);
  await page.goto(address("/"));
  await signIn(page, "not-a-token-that-it-knows");
  await shows(page, "The server does not know this token.");
  await signIn(page, setting("OPERATOR_TOKEN"));
  await submitExample(page);
  await keepFocus(page);
  await hold(page);
  await deactivate(page);
  await button(page, "Activate").click();
  await shows(heading(page), /^Running$/);
  await replace(page);
  await loseServer(page);
  await view(page);
  assert.deepEqual(faults, []);
});
