// Searching, marking and refining, by mouse and by keyboard.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  PHONE,
  assertAccessible,
  buttonNamed,
  choose,
  hand,
  launch,
  press,
  sees,
  settled,
  tileIds,
  visit,
} from "./browser.js";
import { everyKind, paint, turnedTiff } from "./paint.js";
import { Server } from "./server.js";

const QUERY = "sunset/0.jpg";
const path = `/?id=${encodeURIComponent(QUERY)}`;
let browser, server, stranger;

before(async () => {
  [browser, server] = await Promise.all([launch(), Server.start()]);
  await server.add(await paint(browser, everyKind(14)));
  await server.call("POST", "/annotate", { ids: ["sea/1.jpg", "sea/2.jpg", "sea/3.jpg"], add: ["boats"] });
  [stranger] = await paint(browser, [{ kind: "city", seed: 99, name: "stranger.jpg" }]);
});
after(() => Promise.all([browser.close(), server.stop()]));

const hits = (route, body) => server.hits(route, body);

test("a tile leads to its lookalikes, and the address holds the page", () =>
  visit(browser, server, {}, async (page) => {
    await settled(page);
    await assertAccessible(page);
    await page.getByRole("link", { name: `Find pictures like ${QUERY}` }).click();
    const ranking = await hits("/query", { id: QUERY, limit: 32 });
    assert.deepEqual(await tileIds(page), ranking.slice(0, 16));
    assert.equal(page.url(), server.url + path);
    await sees(page, /[\d.]+ ms · library of 70/);
    await page.locator(".tile img.loaded").nth(15).waitFor();
    const frame = await page.locator(".grid").boundingBox();
    assert(frame.y + frame.height <= page.viewportSize().height, "all sixteen are in view");

    await buttonNamed(page, "Next page").click();
    assert.deepEqual(await tileIds(page), ranking.slice(16));
    assert.deepEqual(await page.locator(".grid").boundingBox(), frame);
    await page.reload();
    assert.deepEqual(await tileIds(page), ranking.slice(16));
    await page.goBack();
    await sees(page, /^Page 1$/);
    assert.deepEqual(await tileIds(page), ranking.slice(0, 16));
  }));

test("marks last through pages and reloads, refine the search, and can be undone and labelled", () =>
  visit(browser, server, { path }, async (page) => {
    const first = await tileIds(page);
    const [relevant, irrelevant] = [first.slice(0, 2), [first[15]]];
    for (const id of relevant) await buttonNamed(page, `Relevant: ${id}`).click();
    await buttonNamed(page, `Irrelevant: ${first[15]}`).click();
    await buttonNamed(page, "Next page").click();
    relevant.push((await tileIds(page))[0]);
    await buttonNamed(page, `Relevant: ${relevant[2]}`).click();
    await buttonNamed(page, "Previous page").click();
    await page.reload();
    assert.deepEqual(await tileIds(page, ".yes"), relevant.slice(0, 2));
    assert.equal(await buttonNamed(page, `Irrelevant: ${first[15]}`).getAttribute("aria-pressed"), "true");
    await assertAccessible(page);

    await buttonNamed(page, "Refine").click();
    const refined = await hits("/feedback", { id: QUERY, relevant, irrelevant, hide_judged: true });
    assert.deepEqual(await tileIds(page), refined);
    await sees(page, "3 found of 4");
    await visit(browser, server, { path: page.url() }, async (linked) =>
      assert.deepEqual(await tileIds(linked), refined),
    );
    await page.getByLabel("Hide what is judged").click();
    assert.deepEqual(await tileIds(page), await hits("/feedback", { id: QUERY, relevant, irrelevant }));

    await page.getByLabel("Label the relevant").fill("dusk");
    await buttonNamed(page, "Label").click();
    await sees(page, "Labelled the query and 3 pictures “dusk”.");
    assert.deepEqual(await server.ids("dusk"), [QUERY, ...relevant].toSorted());
    await page.locator('#labels option[value="dusk"]').waitFor({ state: "attached" });
    await page.locator(".tile .badge", { hasText: "dusk" }).first().waitFor();

    await buttonNamed(page, "Undo the last mark or round").click();
    assert.deepEqual(await tileIds(page), first);
    assert.deepEqual(await tileIds(page, ".no"), irrelevant);
  }));

test("the keyboard alone searches, marks, turns pages, refines and labels", () =>
  visit(browser, server, {}, async (page) => {
    const library = await tileIds(page);
    await press(page, "ArrowRight", "ArrowRight", "Enter");
    const first = await tileIds(page);
    assert.deepEqual(first, await hits("/query", { id: library[1] }));
    await press(page, "y", "y", "n", "ArrowDown", "y", "y", "u", "]", "[");
    const relevant = [first[0], first[1], first[7]];
    assert.deepEqual([await tileIds(page, ".yes"), await tileIds(page, ".no")], [relevant, [first[2]]]);
    await press(page, "r");
    await sees(page, "3 found of 4");
    await press(page, "i");
    await page.getByRole("dialog", { name: (await tileIds(page))[0] }).waitFor();
    await press(page, "Escape", "l");
    await page.keyboard.type("night\n");
    await sees(page, "Labelled the query and 3 pictures");
    const labelled = [library[1], ...relevant].toSorted();
    assert.deepEqual(await server.ids("night"), labelled);

    await page.locator(".tile a:focus").waitFor();
    await press(page, "/");
    await page.keyboard.type("NIGHT\n");
    await sees(page, "“night” and the like");
    assert.deepEqual((await tileIds(page)).slice(0, 4), labelled);
    await press(page, "?");
    await sees(page, "Move between pictures");
  }));

test("a picture that is chosen, pasted or dropped is the query, and is not stored", () =>
  visit(browser, server, {}, async (page) => {
    const expected = await hits("/query", stranger.buffer);
    await choose(page, "By picture", stranger);
    await sees(page, "Like stranger.jpg");
    await page.reload();
    assert.deepEqual(await tileIds(page), expected);
    await buttonNamed(page, `Irrelevant: ${expected[0]}`).click();
    await buttonNamed(page, "Refine").click();
    assert(!(await tileIds(page)).includes(expected[0]));
    for (const type of ["paste", "drop"]) {
      await hand(page, type, "main", { ...stranger, name: `${type}.jpg` });
      await sees(page, `Like ${type}.jpg`);
      assert.deepEqual(await tileIds(page), expected);
    }
    assert.equal((await server.ids()).length, 70);
  }));

test("the crop, the descriptor and the label filter shape the search", () =>
  visit(browser, server, { path }, async (page) => {
    const cropInAddress = () => new URL(page.url()).searchParams.get("crop").split(",").map(Number);
    const { x, y, width, height } = await page.locator(".crop").boundingBox();
    await page.mouse.move(x + width / 2, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x - 10, y + height + 10, { steps: 3 });
    await page.mouse.up();
    await sees(page, "Clear crop");
    cropInAddress().forEach((fraction, index) => assert(Math.abs(fraction - [0, 0.5, 0.5, 0.5][index]) < 0.01));
    assert.deepEqual(await tileIds(page), await hits("/query", { id: QUERY, crop: cropInAddress() }));

    // A handle at the picture's edge can be taken by its outer half too.
    const outside = [x - 5, y + height + 5];
    assert(await page.evaluate(([x, y]) => document.elementFromPoint(x, y).matches(".handle"), outside));
    await page
      .locator(".handle.north.east")
      .dragTo(page.locator(".crop"), { targetPosition: { x: width / 4, y: height / 4 } });
    await settled(page);
    cropInAddress().forEach((fraction, index) => assert(Math.abs(fraction - [0, 0.25, 0.25, 0.75][index]) < 0.02));

    await buttonNamed(page, "Clear crop").click();
    await settled(page);
    for (const key of ["ArrowUp", "ArrowUp", "Shift+ArrowRight", "Enter"]) await page.locator(".crop").press(key);
    const crop = [0.25, 0.2, 0.55, 0.5];
    assert.deepEqual(cropInAddress(), crop);
    await settled(page);
    await page.getByLabel("Compare by").selectOption("layout");
    assert.deepEqual(await tileIds(page), await hits("/query", { id: QUERY, crop, descriptor: "layout" }));
    await page.getByLabel("Only with label").selectOption("boats");
    assert.deepEqual((await tileIds(page)).toSorted(), await server.ids("boats"));
  }));

test("on a phone, suggestions are reviewed sixteen at a time", () =>
  visit(browser, server, { path: "/?in=boats", device: PHONE }, async (page) => {
    await page.getByRole("link", { name: "Review suggestions" }).tap();
    const offered = await tileIds(page);
    assert.equal(offered.length, 16);
    await buttonNamed(page, `Accepted: ${offered[0]}`).tap();
    await buttonNamed(page, "Mark the rest: rejected").tap();
    await assertAccessible(page);
    await buttonNamed(page, "Save").tap();
    await sees(page, "4 pictures so far");
    assert((await server.ids("boats")).includes(offered[0]));
    assert.deepEqual(
      (await tileIds(page)).filter((id) => offered.includes(id)),
      [],
    );
  }));

test("the library counts its pages and its numbers, and Back finds the place again", () =>
  visit(browser, server, {}, async (page) => {
    const first = await tileIds(page);
    await page.getByLabel("Page", { exact: true }).fill("2");
    await press(page, "Enter");
    await sees(page, "of 2");
    const inOrder = (await server.ids()).sort(new Intl.Collator("en", { numeric: true }).compare);
    assert.deepEqual([...first, ...(await tileIds(page))], inOrder);
    await buttonNamed(page, "Previous page").click();
    assert.deepEqual(await tileIds(page), first);

    await page.locator(".tile a").last().scrollIntoViewIfNeeded();
    const place = await page.evaluate(() => scrollY);
    await page.locator(".tile a").last().click();
    await buttonNamed(page, "Details of the query").click();
    await page.getByRole("dialog").waitFor();
    await page.goBack();
    await sees(page, "Click one to search");
    assert.deepEqual([await page.evaluate(() => scrollY), await page.getByRole("dialog").count()], [place, 0]);
  }));

test("the server previews a query that the browser cannot show, and a deleted one is said to be gone", async (context) => {
  const server = await Server.within(context, await paint(browser, everyKind(4)));
  await visit(browser, server, { refusals: /status of 404/ }, async (page) => {
    await choose(page, "By picture", { name: "turned.tif", mimeType: "image/tiff", buffer: turnedTiff(40, 20) });
    await buttonNamed(page, "Crop in a larger view").click();
    const { width, height } = await page.locator("dialog .crop").boundingBox();
    assert(height > 400 && Math.abs(height / width - 2) < 0.01);

    await page.goto(path);
    await settled(page);
    await server.call("DELETE", `/images/${encodeURIComponent(QUERY)}`);
    await buttonNamed(page, "Next page").click();
    await sees(page, "This picture is no longer in the library.");
  });
});

test("text that is pasted into a field with a picture of itself stays text", () =>
  visit(browser, server, { path }, async (page) => {
    await settled(page);
    await hand(page, "paste", ".label-form input", { ...stranger, text: "dusk" });
    await page.waitForTimeout(200);
    assert.equal(page.url(), server.url + path);
  }));

test("failures are put in plain words, with a way on", () =>
  visit(browser, server, { path: "/?id=nothing", refusals: /status of (404|410|415)|ERR_CONNECTION/ }, async (page) => {
    await sees(page, "Not in this library");
    await choose(page, "By picture", { name: "notes.jpg", mimeType: "image/jpeg", buffer: Buffer.from("hello") });
    await buttonNamed(page, "Choose a picture").waitFor();
    await page.getByRole("combobox", { name: "Search" }).fill("a red bus");
    await page.keyboard.press("Enter");
    await sees(page, "start the server with --model siglip");
    await assertAccessible(page);

    await page.goto(path);
    await buttonNamed(page, `Relevant: ${(await tileIds(page))[0]}`).click();
    await server.halt();
    await buttonNamed(page, "Next page").click();
    await sees(page, "The server does not answer");
    await server.run();
    await buttonNamed(page, "Try again").click();
    await sees(page, "That search had expired");
    assert.deepEqual(await tileIds(page), (await hits("/query", { id: QUERY, limit: 32 })).slice(16));
    await sees(page, "1 found of 1");
  }));
