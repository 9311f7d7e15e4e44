// Headless Chromium, and what the tests ask of a page.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };

export const pathOf = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

export function launch() {
  const executablePath = process.env.CHROMIUM ?? pathOf("chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** With LOOKALIKE_STATIC_FROM_DISK set, edits to static/ show without a new build. The server's headers stay. */
export async function newPage(browser, url, device = DESKTOP) {
  const context = await browser.newContext({ baseURL: url, reducedMotion: "reduce", ...device });
  context.setDefaultTimeout(20_000);
  if (process.env.LOOKALIKE_STATIC_FROM_DISK) {
    const policy = (await fetch(url)).headers.get("content-security-policy");
    const fileOf = ({ pathname }) =>
      ({ "/": "index.html", "/docs": "reference.html" })[pathname] ?? /^\/static\/(.+)/.exec(pathname)?.[1];
    await context.route(
      (address) => !!fileOf(address),
      (route) => {
        const path = fileURLToPath(new URL(`../../static/${fileOf(new URL(route.request().url()))}`, import.meta.url));
        return route.fulfill({ path, headers: { "content-security-policy": policy } });
      },
    );
  }
  return context.newPage();
}

/**
 * Runs `use` on a fresh page, and fails on any console error or request to another host. Chromium itself logs every
 * refused request, so a test names those that it provokes in `refusals`.
 */
export async function visit(browser, server, { path = "/", device, refusals }, use) {
  const page = await newPage(browser, server.url, device);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (entry) => entry.type() === "error" && !refusals?.test(entry.text()) && faults.push(entry.text()));
  page.on("request", (request) => new URL(request.url()).origin !== server.url && faults.push(request.url()));
  try {
    await page.goto(path);
    await use(page);
  } finally {
    await page.context().close();
    assert.deepEqual(faults, []);
  }
}

export const settled = (page) => page.locator("main[aria-busy=false]").waitFor();

export const buttonNamed = (page, name) => page.getByRole("button", { name, exact: true });

export const inDialog = (page, title, name) => buttonNamed(page.getByRole("dialog", { name: title }), name);

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key).then(() => settled(page));
}

/** Holds back the next request to a route. Resolves, once that has been sent, to a function that lets it go on. */
export async function hold(page, route, act) {
  let arrive;
  const arrival = new Promise((resolve) => (arrive = resolve));
  await page.route(route, arrive, { times: 1 });
  await act();
  const request = await arrival;
  return () => request.continue();
}

/** A colour that tells one picture on the page from another. */
export function colourOf(image) {
  return image.evaluate((image) => {
    const pen = Object.assign(document.createElement("canvas"), { width: 1, height: 1 }).getContext("2d");
    pen.drawImage(image, 0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data].join();
  });
}

export const sees = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

export async function tileIds(page, kind = "") {
  await settled(page);
  return page.locator(`.tile${kind}`).evaluateAll((tiles) => tiles.map((tile) => tile.dataset.id));
}

export async function choose(page, name, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), buttonNamed(page, name).click()]);
  await chooser.setFiles(files);
}

/** Drops a file on an element, or pastes it there. */
export function hand(page, type, selector, { name, mimeType, buffer, text }) {
  return page.locator(selector).evaluate(
    (target, { type, name, mimeType, bytes, text }) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(bytes)], name, { type: mimeType }));
      if (text) data.setData("text/plain", text);
      const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
      target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, init) : new DragEvent(type, init));
    },
    { type, name, mimeType, bytes: [...buffer], text },
  );
}

/** In both colour schemes: nothing that axe-core finds serious, and nothing wider than the window. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const [colorScheme, only] of [
    ["dark", { runOnly: ["color-contrast"] }],
    ["light", {}],
  ]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(
      (only) => window.axe.run({ resultTypes: ["violations"], ...only }),
      only,
    );
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(
      serious.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
      [],
    );
  }
  assert((await page.evaluate(() => document.documentElement.scrollWidth)) <= page.viewportSize().width);
}
