// Times one page of a board in Chromium, for board.py: LINK ADDRESS SELECTOR [last]
// A page counts as usable once its script has run and a frame has shown SELECTOR.

import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const LOADS = 9;
const [link, address, selector, then] = process.argv.slice(2);

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(`${process.env.WB_TEST_TOOLS}/`)("playwright-core");
const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });

/**
 * The page's own clock, which starts with the navigation, after the frame that shows this.
 * @param {string} wanted
 * @returns {Promise<number>}
 */
function whenShown(wanted) {
  return page.evaluate(async (it) => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    while (!document.querySelector(it)) await frame();
    await frame();
    return performance.now();
  }, wanted);
}

/** From a click on the tree's last file until its lines are shown. */
async function jumpToLast() {
  const { start, id } = await page.evaluate(() => {
    const last = /** @type {HTMLAnchorElement} */ (
      [...document.querySelectorAll(".tree a")].at(-1)
    );
    const now = performance.now();
    last.click();
    return { start: now, id: last.hash };
  });
  return (await whenShown(`${id} td.code`)) - start;
}

/** @param {number[]} times */
function median(times) {
  return times.toSorted((a, b) => a - b)[times.length >> 1];
}

await page.goto(link);
await page.locator("#lists").waitFor();
const [loads, jumps] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
for (let count = 0; count < LOADS; count++) {
  await page.goto(new URL("/plans/new", link).href, { waitUntil: "load" });
  // On two cores, the page before would still be busy.
  await page.waitForTimeout(300);
  await page.goto(new URL(address, link).href, { waitUntil: "domcontentloaded" });
  loads.push(await whenShown(selector));
  if (then) jumps.push(await jumpToLast());
}
await browser.close();
const figures = [loads[0], median(loads), median(jumps)];
console.log(figures.map((time) => (time ? `${Math.round(time)} ms` : "")).join(" | "));
