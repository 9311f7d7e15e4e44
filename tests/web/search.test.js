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
  sees,
  settled,
  tileIds,
  visit,
} from "./browser.js";
import { everyKind, paint } from "./paint.js";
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

const hits = async (route, body) => (await server.call("POST", route, body)).hits.map(({ id }) => id);

test("a tile leads to its lookalikes, and the address holds the page", () =>
  visit(browser, server, {}, async (page) => {
    await settled(page);
    await assertAccessible(page);
    await page.getByRole("link", { name: `Find pictures like ${QUERY}` }).click();
    const ranking = await hits("/query", { id: QUERY, limit: 32 });
    assert.deepEqual(await tileIds(page), ranking.slice(0, 16));
    assert.equal(page.url(), server.url + path);
    await sees(page, /[\d.]+ ms · \d+ scored of 70/);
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
    await sees(page, "Labelled 3 pictures “dusk”.");
    assert.deepEqual(await server.ids("dusk"), relevant.toSorted());
    await page.locator('#labels option[value="dusk"]').waitFor({ state: "attached" });
    await page.locator(".tile .badge", { hasText: "dusk" }).first().waitFor();

    await buttonNamed(page, "Undo").click();
    assert.deepEqual(await tileIds(page), first);
    assert.deepEqual(await tileIds(page, ".no"), irrelevant);
  }));

test("the keyboard alone searches, marks, turns pages, refines and labels", () =>
  visit(browser, server, {}, async (page) => {
    async function press(...keys) {
      for (const key of keys) await page.keyboard.press(key).then(() => settled(page));
    }
    const library = await tileIds(page);
    await press("ArrowRight", "ArrowRight", "Enter");
    const first = await tileIds(page);
    assert.deepEqual(first, await hits("/query", { id: library[1] }));
    await press("y", "y", "n", "ArrowDown", "y", "y", "u", "]", "[");
    const relevant = [first[0], first[1], first[7]];
    assert.deepEqual([await tileIds(page, ".yes"), await tileIds(page, ".no")], [relevant, [first[2]]]);
    await press("r");
    await sees(page, "3 found of 4");
    await press("i");
    await page.getByRole("dialog", { name: (await tileIds(page))[0] }).waitFor();
    await press("Escape", "l");
    await page.keyboard.type("night\n");
    await sees(page, "Labelled 3 pictures");
    assert.deepEqual(await server.ids("night"), relevant.toSorted());

    await page.locator(".tile a:focus").waitFor();
    await press("/");
    await page.keyboard.type("NIGHT\n");
    await sees(page, "“night” and the like");
    assert.deepEqual((await tileIds(page)).slice(0, 3), relevant.toSorted());
    await press("?");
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

test("the library turns its pages both ways", () =>
  visit(browser, server, {}, async (page) => {
    const first = await tileIds(page);
    await buttonNamed(page, "Next page").click();
    assert.deepEqual([...first, ...(await tileIds(page))], await server.ids());
    await buttonNamed(page, "Previous page").click();
    assert.deepEqual(await tileIds(page), first);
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
