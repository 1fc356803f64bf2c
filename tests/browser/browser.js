// Starts Chromium on the console at CONSOLE_URL. CHROMIUM is the program, by default `chromium` on the path.

import { execSync } from "node:child_process";

import { chromium } from "playwright-core";

/** It turns a hang into a failure and times nothing. */
const PATIENCE_MS = 180_000;

export function setting(name) {
  if (!process.env[name]) throw new Error(`set ${name}`);
  return process.env[name];
}

export const address = (route) => new URL(`/#${route}`, setting("CONSOLE_URL")).href;

/** Calls `work` with a page, and shows what was on it if that fails. */
export async function withPage(work) {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
    page.setDefaultTimeout(PATIENCE_MS);
    await work(page).catch(async (error) => {
      console.error(`${page.url()} showed:\n${await page.locator("body").innerText()}\n`);
      throw error;
    });
  } finally {
    await browser.close();
  }
}

/**
 * Returns a list that fills with faults: errors in the console, and requests to another origin.
 * Chromium logs each refusal too, so the statuses that the script provokes are `expected`.
 */
export function watchFaults(page, expected = []) {
  const [faults, { origin }] = [[], new URL(setting("CONSOLE_URL"))];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "request",
    (request) => new URL(request.url()).origin === origin || faults.push(`a request to ${request.url()}`),
  );
  page.on("console", (message) => {
    const isExpected = expected.some((it) => message.text().includes(it));
    if (message.type() === "error" && !isExpected) faults.push(`${message.text()} (${message.location().url})`);
  });
  return faults;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name });
export const region = (page, name) => page.getByRole("region", { name });

/** Waits until `scope` shows `text`. */
export const shows = (scope, text) => scope.getByText(text).first().waitFor();

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}
