// No mark is lost: not to a reload, Back, a link, a slow server or a change made elsewhere.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { PHONE, buttonNamed, choose, hold, inDialog, launch, press, sees, settled, tileIds, visit } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

const QUERY = "sunset/0.jpg";
const path = `/?id=${encodeURIComponent(QUERY)}`;
const SEEDS = Number(process.env.WALK_SEEDS ?? 2);
let browser, pictures, server;

before(async () => {
  browser = await launch();
  pictures = await paint(browser, everyKind(10));
  server = await Server.start();
  await server.add(pictures);
});
after(() => Promise.all([browser.close(), server.stop()]));

const mark = (page, id, verdict) => buttonNamed(page, `${verdict ? "Relevant" : "Irrelevant"}: ${id}`).click();

/** Every mark, as the tray shows it. */
async function shownMarks(page) {
  await settled(page);
  await page.getByRole("button", { name: /^Show all/ }).evaluateAll((buttons) => buttons[0]?.click());
  const names = await page.locator(".finds button").evaluateAll((buttons) => buttons.map(({ title }) => title));
  return Object.fromEntries(names.map((name) => [name.split(" on ")[1], name.includes("✓")]));
}

function expectedHits(subject, marks) {
  const ids = (verdict) => Object.keys(marks).filter((id) => marks[id] === verdict);
  if (Object.keys(marks).length === 0) return server.hits("/query", subject);
  return server.hits("/feedback", { ...subject, relevant: ids(true), irrelevant: ids(false), hide_judged: true });
}

for (let seed = 0; seed < SEEDS; seed++) {
  test(`a random walk agrees with a plain model of the marks, seed ${seed}`, () =>
    visit(browser, server, { path }, async (page) => {
      let state = seed * 7919 + 1;
      const pick = (choices) => choices[(state = (state * 48271) % 0x7fffffff) % choices.length];
      // The marks after each step, and for each history entry how many rounds its hits follow.
      const past = [{ marks: {}, refined: [{}] }];
      const entries = [0];
      const now = () => past.at(-1);
      const rounds = () => Math.min(entries.at(-1), now().refined.length - 1);
      const change = (marks) => past.push({ marks, refined: now().refined });
      const without = (id) => Object.fromEntries(Object.entries(now().marks).filter(([other]) => other !== id));
      const moves = {
        async mark() {
          const [id, verdict] = [pick(await tileIds(page)), pick([true, false])];
          await mark(page, id, verdict);
          change(now().marks[id] === verdict ? without(id) : { ...without(id), [id]: verdict });
        },
        async takeBack() {
          const id = pick(Object.keys(now().marks));
          if (!id) return;
          await page.locator(`.finds [title$=" on ${id}"]`).click();
          change(without(id));
        },
        async clear() {
          if (Object.keys(now().marks).length === 0) return;
          await buttonNamed(page, "Clear marks").click();
          change({});
        },
        async refine() {
          await press(page, "r");
          if (isDeepStrictEqual(now().marks, now().refined[rounds()])) return;
          if (!now().isRefine)
            past.push({ marks: now().marks, refined: [...now().refined, now().marks], isRefine: true });
          if (entries.at(-1) !== now().refined.length - 1) entries.push(now().refined.length - 1);
        },
        async undo() {
          await press(page, "u");
          if (past.length > 1) past.pop();
        },
        reload: () => page.reload(),
        async back() {
          if (entries.length === 1) return;
          await page.goBack();
          entries.pop();
        },
        async leaveAndReturn() {
          await page.locator(".tile a").first().click();
          await settled(page);
          await page.goBack();
        },
      };
      const kinds = [...Object.keys(moves), "mark", "mark", "mark", "mark", "refine", "refine", "undo"];
      const walked = [];
      await settled(page);
      while (walked.length < 45) {
        walked.push(pick(kinds));
        await moves[walked.at(-1)]();
        entries[entries.length - 1] = rounds();
        assert.deepEqual(await shownMarks(page), now().marks, walked.join());
        assert.deepEqual(
          await tileIds(page),
          await expectedHits({ id: QUERY }, now().refined[rounds()]),
          walked.join(),
        );
      }
      await visit(browser, server, { path: page.url() }, async (linked) => {
        assert.deepEqual(await shownMarks(linked), now().marks);
        assert.deepEqual(await tileIds(linked), await tileIds(page));
      });
    }));
}

test("a link's marks take the place of the tab's own, which undo brings back", () =>
  visit(browser, server, { path }, async (page) => {
    const [own, linked] = await tileIds(page);
    await mark(page, own, true);
    await page.goto(`${path}#n1=${linked}`);
    await sees(page, "0 found of 1");
    assert.deepEqual(await tileIds(page), await expectedHits({ id: QUERY }, { [linked]: false }));
    await press(page, "u", "u", "u");
    assert.deepEqual(await shownMarks(page), { [own]: true });
  }));

test("a mark that is made while Refine loads stays", () =>
  visit(browser, server, { path }, async (page) => {
    const [first, second] = await tileIds(page);
    await mark(page, first, true);
    const release = await hold(page, "**/feedback", () => buttonNamed(page, "Refine").click());
    await mark(page, second, false);
    await release();
    assert.deepEqual(await shownMarks(page), { [first]: true, [second]: false });
  }));

test("a link to a search by someone's own picture keeps its marks, with or without the picture", () =>
  visit(browser, server, { path: "/?picture=theirs#y1=sea/1.jpg&n1=city/1.jpg" }, async (page) => {
    const marks = { "sea/1.jpg": true, "city/1.jpg": false };
    await sees(page, "these hits follow the marks alone");
    assert.equal((await tileIds(page))[0].split("/")[0], "sea");
    await choose(page, "Choose the picture", { ...pictures[30], name: "own.jpg" });
    await sees(page, "Like own.jpg");
    assert.deepEqual(await shownMarks(page), marks);
  }));

test("another crop starts afresh, and the marks stay with the one before", () =>
  visit(browser, server, { path: `${path}#y1=city/1.jpg` }, async (page) => {
    await settled(page);
    for (const key of ["ArrowUp", "Enter"]) await page.locator(".crop").press(key);
    assert.deepEqual(await tileIds(page), await expectedHits({ id: QUERY, crop: [0.25, 0.25, 0.5, 0.5] }, {}));
    await buttonNamed(page, "Use them here").click();
    assert.deepEqual(await shownMarks(page), { "city/1.jpg": true });
    await page.goBack();
    assert.deepEqual(await shownMarks(page), { "city/1.jpg": true });
  }));

test("labelling takes in the query, outlasts a deletion, and follows a correction", async (context) => {
  const server = await Server.within(context, pictures.slice(0, 8));
  await visit(browser, server, { path, refusals: /status of 404/ }, async (page) => {
    async function label(report) {
      await page.getByLabel("Label the relevant").fill("dusk");
      await page.keyboard.press("Enter");
      await sees(page, report);
    }
    const [right, wrong, gone] = await tileIds(page);
    for (const id of [right, wrong, gone]) await mark(page, id, true);
    await server.call("DELETE", `/images/${encodeURIComponent(gone)}`);
    await label("Labelled the query and 2 pictures “dusk”.");
    await mark(page, wrong, false);
    await label("and took it from 1");
    assert.deepEqual(await server.ids("dusk"), [QUERY, right]);
    await buttonNamed(page, "Undo").click();
    await sees(page, "Undone.");
    assert.equal((await server.ids("dusk")).length, 3);

    // A correction that was undone is made again, and one counts even if it leaves no relevant mark.
    for (const id of [right, gone]) await buttonNamed(page, `Take back the ✓ on ${id}`).click();
    await settled(page);
    await label("and took it from 2");
    assert.deepEqual(await server.ids("dusk"), [QUERY]);
  });
});

test("a review saves against the library as it is, and shows the next from its start", async (context) => {
  const server = await Server.within(context, pictures);
  await server.call("POST", "/annotate", { ids: ["sea/1.jpg"], add: ["boats"] });
  await visit(browser, server, { path: "/?suggest=boats", device: PHONE, refusals: /status of 404/ }, async (page) => {
    const offered = await tileIds(page);
    const [accepted, gone, givenSince] = offered;
    for (const id of [accepted, gone]) await buttonNamed(page, `Accepted: ${id}`).tap();
    await buttonNamed(page, `Rejected: ${givenSince}`).tap();
    await server.call("DELETE", `/images/${encodeURIComponent(gone)}`);
    await server.call("POST", "/annotate", { ids: [givenSince], add: ["boats"] });
    const release = await hold(page, "**/annotate", () => buttonNamed(page, "Save").tap());
    await buttonNamed(page, `Accepted: ${offered[15]}`).tap();
    await release();
    await sees(page, "3 pictures so far");
    assert.deepEqual(await shownMarks(page), { [offered[15]]: true });
    assert.equal(await page.evaluate(() => scrollY), 0);

    await server.call("PATCH", "/labels/boats", { name: "ships" });
    await buttonNamed(page, "Save").tap();
    await page.getByRole("dialog").getByLabel("Label").fill("ships");
    await inDialog(page, "no longer in use", "Save").tap();
    await sees(page, "Suggestions for “ships”");
    assert.deepEqual((await server.call("GET", "/labels")).labels, [{ label: "ships", count: 4 }]);

    await page.goto("/?suggest=ships&page=9");
    await sees(page, "No more on this page");
  });
});
