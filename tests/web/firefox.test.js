// The main paths, in Firefox. Playwright drives only its own build of it, so this takes Puppeteer.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { launch, pathOf } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

test("Firefox adds, searches, crops, refines, labels, undoes, reviews and merges", async (context) => {
  const painter = await launch();
  const large = { kind: "sunset", seed: 0, width: 600, name: "large.jpg" };
  const [copy, ...pictures] = await paint(painter, [large, ...everyKind(4)]).finally(() => painter.close());
  const server = await Server.within(context, []);
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? pathOf("firefox-esr"),
  });
  context.after(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  await page.setViewport({ width: 1280, height: 800 });

  const settled = () => page.waitForSelector("main[aria-busy=false]");
  const sees = (text) => page.waitForFunction((text) => document.body.innerText.includes(text), {}, text);
  const click = (selector) => settled().then(() => page.locator(selector).click());
  const named = (name) => `[aria-label="${name}"]`;
  const saying = (words) => `::-p-xpath(//*[self::button or self::a][normalize-space()="${words}"])`;
  async function press(...keys) {
    for (const key of keys) await page.keyboard.press(key).then(settled);
  }
  async function tileIds(kind = "") {
    await settled();
    return page.$$eval(`.tile${kind}`, (tiles) => tiles.map((tile) => tile.dataset.id));
  }
  async function choose(words, { buffer }, name) {
    await writeFile(join(server.folder, name), buffer);
    const [chooser] = await Promise.all([page.waitForFileChooser(), click(saying(words))]);
    await chooser.accept([join(server.folder, name)]);
  }

  await page.goto(server.url);
  await choose("Choose pictures", copy, "large.jpg");
  await page.waitForSelector(".tile img.loaded");
  await click(saying("Close"));
  await server.add(pictures);
  await choose("By picture", pictures[12], "query.jpg");
  await page.waitForSelector(".crop img.loaded");
  await page.focus(".crop");
  await press("ArrowUp", "Enter");
  await sees("Clear crop");

  const [right, wrong] = await tileIds();
  await click(named(`Relevant: ${right}`));
  await click(named(`Irrelevant: ${wrong}`));
  await press("r");
  await page.reload();
  assert(!(await tileIds()).includes(wrong));
  await press("u");
  assert.deepEqual(await tileIds(".no"), [wrong]);
  await press("l");
  await page.keyboard.type("boats\n");
  await sees("Labelled 1 picture");

  await page.goto(`${server.url}/?suggest=boats`);
  await click(named(`Accepted: ${(await tileIds())[0]}`));
  await click(saying("Save"));
  await sees("2 pictures so far");
  await press("z");
  await sees("1 picture so far");
  await press("g");
  await page.keyboard.type("other\n");
  await sees("“other”");

  await click(saying("Duplicates"));
  await click(named("Keep only this: large.jpg"));
  await click(saying("Delete"));
  await sees("No duplicates");
  await page.goto(`${server.url}/?view=trash`);
  await click(named("Restore sunset/0.jpg"));
  await sees("The trash is empty");
  assert.deepEqual(
    (await server.call("GET", "/labels")).labels.map(({ count }) => count),
    [1, 1],
  );
  assert.deepEqual(faults, []);
});
