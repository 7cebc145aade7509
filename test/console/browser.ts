import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { chromiumPath, launchChromium } from "../../bench/services/chromium.js";
import { needs } from "../fixtures.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
const SIZES = { laptop: { width: 1280, height: 800 }, phone: { width: 375, height: 740 } };

export const MARKUP = "<img src=x onerror=document.title=1>";

let browser;
afterAll(async () => (await browser)?.close());

/** A tab in the file's one browser, closed when the test ends. */
export async function newPage(context) {
  needs(context, chromiumPath, "chromium on the PATH");
  browser ??= launchChromium();
  const page = await (await browser).newPage({ viewport: SIZES.laptop, reducedMotion: "reduce" });
  page.setDefaultTimeout(30_000);
  context.onTestFinished(() => page.close());
  return page;
}

/**
 * Opens the console at a route, such as `models/rooms`. The test fails if the page throws, breaks its own
 * content policy or calls another host. `before` gets the page first, to hold up or fail its requests.
 */
export async function openConsole(context, url, route = "", { token = undefined, before = undefined } = {}) {
  const [page, faults] = [await newPage(context), []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === url || faults.push(request.url()));
  context.onTestFinished(() => expect(faults).toEqual([]));
  if (token)
    await page.addInitScript((value) => window === top && sessionStorage.setItem("graphkin-token", value), token);
  await before?.(page);
  await page.goto(`${url}/#/${route}`);
  return page;
}

async function violations(page, rules = undefined) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(AXE);
  const options = { iframes: false, preload: false, resultTypes: ["violations"], ...(rules && { runOnly: rules }) };
  const found = await page.evaluate(`axe.run(${JSON.stringify(options)}).then((result) => result.violations)`);
  return found.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
}

/** The page passes axe in light and dark, and fits a phone. With GRAPHKIN_SHOTS, it saves four screenshots there. */
export async function checkPage(page, name) {
  const directory = process.env.GRAPHKIN_SHOTS;
  const show = async (colorScheme, size) => {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(SIZES[size])]);
    await page.evaluate(
      "scrollTo(0, 0), new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))",
    );
    if (directory)
      await page.screenshot({ path: join(directory, `${name}-${colorScheme}-${size}.png`), fullPage: true });
  };
  if (directory)
    for (const [scheme, size] of [
      ["light", "phone"],
      ["dark", "laptop"],
    ])
      await show(scheme, size);
  await show("dark", "phone");
  const inDark = await violations(page, ["color-contrast", "scrollable-region-focusable"]);
  const width = await page.evaluate("document.documentElement.scrollWidth");
  await show("light", "laptop");
  expect([...inDark, ...(await violations(page))], name).toEqual([]);
  expect(width, `the width of ${name} on a phone`).toBe(SIZES.phone.width);
  expect(await page.innerText("main"), name).not.toMatch(/\bNaN\b|\bundefined\b|\[object /);
}

/** Presses Tab until the locator's element has the focus, and fails if the keyboard cannot reach it. */
export async function tabTo(locator) {
  const element = await locator.elementHandle();
  for (let presses = 0; presses < 200; presses++) {
    if (await element.evaluate((each) => each === document.activeElement)) return;
    await locator.page().keyboard.press("Tab");
  }
  throw new Error(`Tab never reaches ${locator}.`);
}
