// Labelling a whole library, by keyboard alone.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { assertAccessible, launch, press, sees, settled, tileIds, visit } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

const kindOf = (id) => id.split("/")[0];
let browser;

before(async () => (browser = await launch()));
after(() => browser.close());

test("a few names label the rest, and a wrong label is found and mended", async (context) => {
  const server = await Server.within(context, await paint(browser, everyKind(16)));
  const all = async () => (await server.call("GET", "/images?limit=1000")).images;
  await visit(browser, server, {}, async (page) => {
    await settled(page);
    await press(page, "g");
    for (let round = 0; round < 2; round++) {
      const asked = await tileIds(page);
      for (const id of asked) {
        if ((await page.locator("input:focus").inputValue()) !== kindOf(id)) await page.keyboard.type(kindOf(id));
        await page.keyboard.press("Enter");
      }
      await page.locator(`.tile[data-id="${asked[0]}"]`).waitFor({ state: "detached" });
    }
    await sees(page, /About \d+ sure of 48 without a label/);
    await assertAccessible(page);

    await press(page, "Escape", "2");
    const [spurned, ...accepted] = await tileIds(page);
    await sees(page, `Sure to be “${kindOf(spurned)}”`);
    await assertAccessible(page);
    await press(page, "n", "r");
    await sees(page, `Accepted ${accepted.length} predictions and rejected 1.`);
    assert.deepEqual((await server.record(spurned)).rejected, [kindOf(spurned)]);
    await page.locator(`.tile[data-id="${accepted[0]}"]`).waitFor({ state: "detached" });
    await press(page, "w");
    await sees(page, "No sure prediction is waiting");
    const labelled = (await all()).filter(({ labels }) => labels.length > 0);
    assert(labelled.filter(({ predicted }) => predicted.length > 0).length >= 24);
    assert(labelled.every(({ id, labels }) => labels.join() === kindOf(id)));

    const { id } = labelled.find(({ id, predicted }) => kindOf(id) === "sea" && predicted.length === 0);
    await server.call("PATCH", `/images/${encodeURIComponent(id)}`, { labels: ["flower"] });
    await press(page, "3");
    assert.equal((await tileIds(page))[0], id);
    await assertAccessible(page);
    await press(page, "n", "r");
    await sees(page, "Checked 1 picture, and changed 1.");
    assert.deepEqual((await server.record(id)).labels, ["sea"]);
    await press(page, "z");
    await sees(page, "Undone.");
    assert.deepEqual((await server.record(id)).labels, ["flower"]);
  });
});
