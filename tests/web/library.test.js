// Filling a library and looking after it, with and without a key.

import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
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

const MARKUP = `<img src=x onerror="console.error('ran')">&#?%`;
let browser, pictures;

before(async () => {
  browser = await launch();
  pictures = await paint(browser, everyKind(1));
});
after(() => browser.close());

async function serve(context, files, options) {
  const server = await Server.start(options);
  context.after(() => server.stop());
  await server.add(files);
  return server;
}

const inDialog = (page, title, name) => buttonNamed(page.getByRole("dialog", { name: title }), name);

test("an empty library takes a folder, and names each failure", async (context) => {
  const server = await serve(context, []);
  const folder = join(server.folder, "trip");
  const others = [
    { name: "broken.jpg", buffer: pictures[0].buffer.subarray(0, 900) },
    { name: ".hidden", buffer: "" },
  ];
  for (const { name, buffer } of [...pictures, ...others]) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), buffer);
  }
  await visit(browser, server, { refusals: /status of 422/ }, async (page) => {
    await sees(page, "Drop pictures or a folder here");
    await page.getByLabel("Label each picture with its folder’s name").check();
    await assertAccessible(page);
    await choose(page, "Choose a folder", folder);
    await sees(page, "Added 5 pictures");
    assert.deepEqual(await page.locator(".failures strong").allTextContents(), ["trip/broken.jpg"]);
    await page.locator(".tile").nth(4).waitFor();
    assert.deepEqual(await server.ids("sea"), ["trip/sea/0.jpg"]);
    await assertAccessible(page);

    // A drop as the browser itself makes it, since a script cannot make one of a folder.
    const input = await page.context().newCDPSession(page);
    const data = { items: [], files: [join(folder, "sea")], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "dragOver", "drop"])
      await input.send("Input.dispatchDragEvent", { type, x: 1100, y: 300, data });
    await page.locator('.tile[data-id="sea/0.jpg"]').waitFor();
  });
});

test("a name that is taken is replaced only when the user says so", async (context) => {
  const [first, second, third] = pictures.map((picture) => ({ ...picture, name: "photo.jpg" }));
  const server = await serve(context, []);
  const size = async () => (await server.call("GET", "/images/photo.jpg")).size;
  await visit(browser, server, { refusals: /status of 409/ }, async (page) => {
    await hand(page, "drop", ".welcome", first);
    await page.locator(".tile").waitFor();
    for (const [file, answer, kept] of [
      [second, "Keep both", first],
      [third, "Replace", third],
    ]) {
      await buttonNamed(page, "Add pictures").click();
      await choose(page, "Choose pictures", file);
      await buttonNamed(page, answer).click();
      await sees(page, "Added 1 picture");
      assert.equal(await size(), kept.buffer.length);
      assert.equal((await server.ids()).length, 2);
      await page.locator('.tile[data-id="photo.jpg"] img.loaded').waitFor();
    }
  });
});

test("a selection is labelled, and the label renamed and taken away", async (context) => {
  const server = await serve(context, pictures);
  await visit(browser, server, {}, async (page) => {
    const chosen = (await tileIds(page)).slice(0, 2);
    for (const id of chosen) await buttonNamed(page, `Selected: ${id}`).click();
    await page.getByLabel("Label the selected").fill("old");
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "old 2" }).click();
    await buttonNamed(page, "Rename").click();
    await page.getByLabel("New name").fill("new");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "new" }).waitFor();
    await buttonNamed(page, `Selected: ${chosen[0]}`).click();
    await buttonNamed(page, "Remove label").click();
    await page.getByRole("link", { name: "new 1" }).waitFor();
    assert.deepEqual(await server.ids("new"), [chosen[1]]);
  });
});

test("the detail view shows markup as text, edits labels, and deletes after asking", async (context) => {
  const server = await serve(context, [{ ...pictures[0], name: MARKUP }, pictures[1]]);
  await server.call("PATCH", `/images/${encodeURIComponent(MARKUP)}`, {
    labels: [MARKUP],
    metadata: { [MARKUP]: MARKUP },
  });
  await visit(browser, server, {}, async (page) => {
    await page.getByRole("link", { name: `Find pictures like ${MARKUP}` }).click();
    await sees(page, `Like ${MARKUP}`);
    await buttonNamed(page, "Details of the query").click();
    await page.getByLabel("Show regions").check();
    await page.locator(".viewer img.loaded").nth(1).waitFor();
    assert.equal(await page.getByRole("dialog").getByText(MARKUP, { exact: true }).count(), 4);
    assert.equal(await page.locator('img[src="x"]').count(), 0);
    await assertAccessible(page);

    await page.getByLabel("Add a label").fill("plain");
    await page.keyboard.press("Enter");
    await buttonNamed(page, "Remove label plain").waitFor();
    await buttonNamed(page, `Remove label ${MARKUP}`).click();
    await buttonNamed(page, `Remove label ${MARKUP}`).waitFor({ state: "detached" });
    assert.deepEqual((await server.call("GET", "/labels")).labels, [{ label: "plain", count: 1 }]);

    await buttonNamed(page, "Delete").click();
    await inDialog(page, "Delete this picture?", "Cancel").click();
    assert.equal((await server.ids()).length, 2);
    await buttonNamed(page, "Delete").click();
    await inDialog(page, "Delete this picture?", "Delete").click();
    await page.getByRole("heading", { name: "Library" }).waitFor();
    assert.deepEqual(await tileIds(page), [pictures[1].name]);
    assert.equal((await server.call("GET", "/trash")).images.length, 1);
  });
});

test("keeping one of a group of copies moves the others to the trash, and keeps their labels and metadata", async (context) => {
  const copy = await paint(browser, [{ kind: "flower", seed: 0, width: 600, name: "large.jpg" }]);
  const server = await serve(context, [...pictures, ...copy]);
  await server.call("POST", "/annotate", { ids: ["flower/0.jpg"], add: ["red"] });
  await server.call("PATCH", "/images/flower%2F0.jpg", { metadata: { price: 5 } });
  await visit(browser, server, { path: "/?view=duplicates", device: PHONE }, async (page) => {
    assert.deepEqual(await tileIds(page), ["large.jpg", "flower/0.jpg"]);
    await assertAccessible(page);
    await buttonNamed(page, "Keep only this: large.jpg").click();
    await buttonNamed(page, "Delete").click();
    await sees(page, "No duplicates");
    assert.deepEqual(await server.ids("red"), ["large.jpg"]);
    assert.deepEqual((await server.call("GET", "/images/large.jpg")).metadata, { price: 5 });
    assert.equal((await server.call("GET", "/trash")).images[0].id, "flower/0.jpg");
  });
});

test("a group that is dismissed stays away", async (context) => {
  const copy = await paint(browser, [{ kind: "flower", seed: 0, width: 600, name: "large.jpg" }]);
  const server = await serve(context, [...pictures, ...copy]);
  await visit(browser, server, { path: "/?view=duplicates" }, async (page) => {
    await buttonNamed(page, "Not duplicates: large.jpg and its group").click();
    await sees(page, "No duplicates");
    assert.deepEqual((await server.call("GET", "/duplicates")).groups, []);
  });
});

test("a key is asked for and stays out of URLs, and the read key offers no writes", async (context) => {
  const server = await serve(context, pictures, { key: "full-secret", options: ["--read-key", "read-secret"] });
  await visit(browser, server, { path: "/?id=sea/0.jpg", refusals: /status of 401/ }, async (page) => {
    const urls = [];
    page.on("request", (request) => urls.push(request.url()));
    async function enter(key) {
      await page.getByLabel("Key", { exact: true }).fill(key);
      await page.keyboard.press("Enter");
    }
    await enter("wrong");
    await sees(page, "did not accept that key");
    await assertAccessible(page);
    await enter("read-secret");
    await settled(page);
    await page.reload();
    await page.locator(".tile img.loaded").nth(3).waitFor();
    await page.locator(".crop img.loaded").waitFor();
    assert.equal(await buttonNamed(page, "Add pictures").or(buttonNamed(page, "Label")).count(), 0);

    await buttonNamed(page, "Read only").click();
    await enter("full-secret");
    await buttonNamed(page, "Label").waitFor();
    await buttonNamed(page, "Details of the query").click();
    const [download] = await Promise.all([page.waitForEvent("download"), buttonNamed(page, "Original").click()]);
    assert.deepEqual(await readFile(await download.path()), pictures.find(({ name }) => name === "sea/0.jpg").buffer);
    assert.deepEqual(
      [...urls, page.url()].filter((url) => url.includes("secret")),
      [],
    );

    await page.keyboard.press("Escape");
    await buttonNamed(page, "Lock").click();
    await buttonNamed(page, "Cancel").click();
    await buttonNamed(page, "Enter the key").waitFor();
  });
});

test("a collection has its own page and its own key", async (context) => {
  const server = await serve(context, pictures.slice(0, 1), { key: "full-secret" });
  await server.call("PUT", "/collections/a%20shop");
  for (const [index, { buffer }] of pictures.slice(1, 4).entries()) {
    await server.call("PUT", `/collections/a%20shop/images/own${index}`, buffer);
  }
  const keyOf = async (collection) => (await server.call("POST", "/keys", { collection, access: "read" })).key;
  await visit(browser, server, { path: "/collections/a%20shop/", refusals: /status of 40[13]/ }, async (page) => {
    await page.getByLabel("Key", { exact: true }).fill(await keyOf("default"));
    await page.keyboard.press("Enter");
    await sees(page, "did not accept that key");
    await page.getByLabel("Key", { exact: true }).fill(await keyOf("a shop"));
    await page.keyboard.press("Enter");
    await page.locator(".tile img.loaded").nth(2).waitFor();
    assert.deepEqual(await tileIds(page), ["own0", "own1", "own2"]);
    await page.locator(".tile a").first().click();
    await page.locator(".crop img.loaded").waitFor();
    assert.equal(page.url(), `${server.url}/collections/a%20shop/?id=own0`);
    assert.deepEqual((await tileIds(page)).sort(), ["own1", "own2"]);
    await page.goto("/");
    await sees(page, "needs a key");
  });
});

test("the page has a strict policy, and links to a reference of every route", async (context) => {
  const server = await serve(context, []);
  assert.match(
    (await fetch(server.url)).headers.get("content-security-policy"),
    /^default-src 'none'; script-src 'self';/,
  );
  const { paths } = await server.call("GET", "/openapi.json");
  const routes = Object.entries(paths)
    .filter(([path]) => !path.startsWith("/collections/{collection}/"))
    .flatMap(([path, methods]) => Object.keys(methods).map((method) => method.toUpperCase() + path));
  await visit(browser, server, { device: PHONE }, async (page) => {
    await page.getByRole("link", { name: "API" }).click();
    await sees(page, "API reference");
    assert.deepEqual((await page.locator("h3:has(.method)").allTextContents()).sort(), routes.sort());
    const broken = await page
      .locator('a[href^="#"]')
      .evaluateAll((links) => links.map(({ hash }) => hash).filter((hash) => !document.querySelector(hash)));
    assert.deepEqual(broken, []);
    await assertAccessible(page);
  });
});
