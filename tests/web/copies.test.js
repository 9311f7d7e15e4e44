// Duplicates, and the edited copies of one picture.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { PHONE, assertAccessible, buttonNamed, inDialog, launch, sees, settled, tileIds, visit } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

const path = "/?view=duplicates";
let browser, pictures, large;

before(async () => {
  browser = await launch();
  pictures = await paint(browser, everyKind(1));
  large = await paint(browser, [
    { kind: "flower", seed: 0, width: 600, name: "large.jpg" },
    { kind: "sunset", seed: 0, width: 600, name: "wide.jpg" },
  ]);
});
after(() => browser.close());

test("keeping one copy gives it the others' labels and metadata as they are now", async (context) => {
  const server = await Server.within(context, [...pictures, large[0]]);
  await visit(browser, server, { path, device: PHONE }, async (page) => {
    assert.deepEqual(await tileIds(page), ["large.jpg", "flower/0.jpg"]);
    assert.deepEqual(await tileIds(page, ":has(.best)"), ["large.jpg"]);
    await server.call("PATCH", "/images/flower%2F0.jpg", { labels: ["red"], metadata: { price: 5 } });
    await assertAccessible(page);
    await buttonNamed(page, "Side by side: large.jpg and its group").click();
    assert.equal((await page.locator(".pane img.loaded").nth(1).boundingBox()).width, 600);
    await assertAccessible(page);
    await page.keyboard.press("Escape");
    await buttonNamed(page, "Keep only this: large.jpg").click();
    await buttonNamed(page, "Delete").click();
    await sees(page, "No duplicates");
    const { labels, metadata } = await server.record("large.jpg");
    assert.deepEqual([labels, metadata], [["red"], { price: 5 }]);
    assert.equal((await server.call("GET", "/trash")).images[0].id, "flower/0.jpg");
  });
});

test("a member that was replaced meanwhile is not deleted", async (context) => {
  const server = await Server.within(context, [pictures[1], large[0]]);
  await visit(browser, server, { path, refusals: /status of 409/ }, async (page) => {
    await buttonNamed(page, "Keep only this: large.jpg").click();
    await server.add([{ ...pictures[2], name: "flower/0.jpg" }]);
    await buttonNamed(page, "Delete").click();
    await sees(page, "nothing was deleted");
    assert.equal((await server.ids()).length, 2);
  });
});

test("all groups are merged and brought back as one, and a dismissed one stays away", async (context) => {
  const server = await Server.within(context, [...pictures, ...large]);
  await visit(browser, server, { path }, async (page) => {
    await buttonNamed(page, "Merge all").click();
    await inDialog(page, "Merge 2 groups?", "Merge").click();
    await sees(page, "No duplicates");
    assert.deepEqual(await server.ids(), ["city/0.jpg", "forest/0.jpg", "large.jpg", "sea/0.jpg", "wide.jpg"]);
    await buttonNamed(page, "Undo").click();
    await buttonNamed(page, "Not duplicates: large.jpg and its group").click();
    await sees(page, "1 group of copies");
    assert.deepEqual((await server.call("GET", "/duplicates")).groups, [["wide.jpg", "sunset/0.jpg"]]);
  });
});

test("the part that a cropped copy shares is outlined on both", async (context) => {
  const whole = { kind: "city", seed: 0, width: 900 };
  const files = await paint(browser, [whole, { ...whole, name: "left.jpg", share: 0.6 }]);
  const server = await Server.within(context, [...files, pictures[0]]);
  await visit(browser, server, { path: "/?id=left.jpg" }, async (page) => {
    await page.getByRole("link", { name: "Find copies" }).click();
    await settled(page);
    await page.locator('.match[data-id="city/0.jpg"] img.loaded').waitFor();
    const shares = await page
      .locator(".outlined path")
      .evaluateAll((outlines) => outlines.map((outline) => outline.getBBox().width.toFixed(1)));
    assert.deepEqual(shares, ["1.0", "0.6"]);
    await assertAccessible(page);
  });
});
