// Looking after a library, with and without a key.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { PHONE, assertAccessible, buttonNamed, inDialog, launch, sees, settled, tileIds, visit } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

const MARKUP = `<img src=x onerror="console.error('ran')">&#?%`;
let browser, pictures;

before(async () => {
  browser = await launch();
  pictures = await paint(browser, everyKind(1));
});
after(() => browser.close());

test("a selection is labelled, and the label renamed and taken away", async (context) => {
  const server = await Server.within(context, pictures);
  await visit(browser, server, {}, async (page) => {
    const chosen = (await tileIds(page)).slice(0, 2);
    for (const id of chosen) await buttonNamed(page, `Selected: ${id}`).click();
    await buttonNamed(page, "Selected: sunset/0.jpg").click();
    await server.call("DELETE", "/images/sunset%2F0.jpg");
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
    await buttonNamed(page, "Undo").click();
    await page.getByRole("link", { name: "new 2" }).waitFor();
  });
});

test("the detail view shows markup as text, edits labels, and deletes after asking", async (context) => {
  const server = await Server.within(context, [{ ...pictures[0], name: MARKUP }, pictures[1]]);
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
    assert.equal(await page.getByRole("dialog").getByText(MARKUP, { exact: true }).count(), 3);
    assert.equal(await page.getByLabel(`Value of ${MARKUP}`).inputValue(), MARKUP);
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
    await page.locator(".tile").nth(1).waitFor({ state: "detached" });
    assert.deepEqual(await tileIds(page), [pictures[1].name]);
    await buttonNamed(page, "Undo").click();
    await page.locator(".tile").nth(1).waitFor();
    assert.deepEqual((await server.record(MARKUP)).labels, ["plain"]);
  });
});

test("a key is asked for and stays out of URLs, and the read key offers no writes", async (context) => {
  const server = await Server.within(context, pictures, { key: "full-secret", options: ["--read-key", "read-secret"] });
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

    await sees(page, "Labelling needs the full key.");

    await buttonNamed(page, "Read only").click();
    await enter("wrong again");
    await sees(page, "did not accept that key");
    await buttonNamed(page, "Cancel").click();
    await page.reload();
    await page.getByRole("link", { name: "History" }).click();
    await buttonNamed(page, "Enter the full key").click();
    await enter("read-secret");
    await sees(page, "That key can only search and look.");
    await sees(page, "History needs the full key");
    await page.goBack();
    await buttonNamed(page, "Enter it").click();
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
  const server = await Server.within(context, pictures.slice(0, 1), { key: "full-secret" });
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
    await page.getByLabel("Key", { exact: true }).fill("full-secret");
    await page.keyboard.press("Enter");
    await page.getByLabel("Collection").selectOption("a shop");
    await page.locator('.tile[data-id="own0"] img.loaded').waitFor();
  });
});

test("the page has a strict policy, and links to a reference of every route", async (context) => {
  const server = await Server.within(context, []);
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

test("every route has an example that the server understands", async (context) => {
  const server = await Server.within(context, [{ ...pictures[0], name: "cats/1.jpg" }], { key: "secret" });
  await writeFile(join(server.folder, "photo.jpg"), pictures[1].buffer);
  await visit(browser, server, { path: "/docs" }, async (page) => {
    await sees(page, "API reference");
    const commands = await page.locator("article:has(.method) pre").allTextContents();
    assert.equal(commands.length, await page.locator("h3:has(.method)").count());
    assert(commands.some((command) => command.includes("search_id")));
    for (const command of commands) {
      const options = { cwd: server.folder, env: { PATH: process.env.PATH, KEY: "secret" }, encoding: "utf8" };
      const answer = execFileSync("sh", ["-c", `${command} -s -w '\\n%{http_code}'`], options);
      // The ids in an example need not exist.
      assert.match(answer, /\n(20.|404|409|410)$/, command);
      assert.doesNotMatch(answer, /no route/, command);
    }
  });
});

test("metadata is edited a key at a time without losing digits, and a rejection can be cleared", async (context) => {
  const server = await Server.within(context, [{ ...pictures[0], name: "a" }]);
  await server.call(
    "PATCH",
    "/images/a",
    Buffer.from('{"metadata": {"sku": 123456789012345678, "box": {"w": 1, "h": 2}}}'),
  );
  await server.call("POST", "/annotate", { ids: ["a"], reject: ["cat"] });
  await visit(browser, server, {}, async (page) => {
    async function type(name, text, report) {
      await page.getByLabel(name).fill(text);
      await page.keyboard.press("Enter");
      await Promise.all([sees(page, report), page.waitForResponse(/\/images\?/)]);
    }
    await buttonNamed(page, "Details of a").click();
    assert.equal(await page.getByLabel("Value of sku").inputValue(), "123456789012345678");
    await server.call("PATCH", "/images/a", { metadata: { later: true } });
    await type("Value of sku", "123456789012345679", "Saved “sku”");
    await type("Value of box", '{"w": 3}', "Saved “box”");
    await page.getByLabel("New key").fill("zip");
    await type("New value", "007", "Saved “zip”");
    await buttonNamed(page, "Allow cat again").click();
    await buttonNamed(page, "Allow cat again").waitFor({ state: "detached" });
    await assertAccessible(page);
    const { metadata, rejected } = await server.record("a");
    assert.deepEqual([metadata.box, metadata.zip, metadata.later, rejected], [{ w: 3 }, "007", true, []]);
    assert.match(await (await fetch(`${server.url}/images/a`)).text(), /"sku":123456789012345679/);
    await buttonNamed(page, "Undo").click();
    await buttonNamed(page, "Allow cat again").waitFor();
  });
});

test("the history undoes a change, and the trash gives a picture back under a free name", async (context) => {
  const server = await Server.within(context, [{ ...pictures[0], name: "a.jpg" }]);
  await server.call("POST", "/annotate", { ids: ["a.jpg"], add: ["cat"] });
  await server.call("PUT", "/images/a.jpg?trash=true", pictures[1].buffer);
  await visit(browser, server, { path: "/?view=trash", refusals: /status of 409/ }, async (page) => {
    await page.locator(".tile img.loaded").waitFor();
    await assertAccessible(page);
    await buttonNamed(page, "Restore a.jpg").click();
    await inDialog(page, "That name is taken", "Restore").click();
    await sees(page, "The trash is empty");
    assert.equal((await server.record("a (2).jpg")).size, pictures[0].buffer.length);
    await page.getByRole("link", { name: "Changes" }).click();
    await buttonNamed(page, "Undo: Changed labels of 1 picture").dblclick();
    await sees(page, "Undid a change to 1 picture");
    await assertAccessible(page);
    assert.deepEqual((await server.record("a.jpg")).labels, []);
    assert.equal(await page.locator(".changes li").count(), 5);
  });
});

test("the search field finds an id however its accents are written, as the API does", async (context) => {
  const [joined, apart] = [(name) => name.normalize("NFC"), (name) => name.normalize("NFD")];
  const names = [joined("café.jpg"), apart("forêt.jpg")];
  const server = await Server.within(
    context,
    names.map((name, index) => ({ ...pictures[index], name })),
  );
  await visit(browser, server, {}, async (page) => {
    for (const typed of [apart("café.jpg"), joined("forêt.jpg")]) {
      await page.getByRole("combobox", { name: "Search" }).fill(typed);
      await page.keyboard.press("Enter");
      const { id } = await server.record(typed);
      assert.notEqual(id, typed);
      await page.waitForURL((url) => url.searchParams.get("id") === id);
      await settled(page);
    }
  });
});

test("the library is filtered, sorted and searched by name", async (context) => {
  const names = ["trip/2.jpg", "trip/10.jpg", "home/Cat.jpg", "home/dog.jpg"];
  const server = await Server.within(
    context,
    names.map((name, index) => ({ ...pictures[index], name })),
  );
  const entries = names.map((id, index) => ({ id, labels: index ? [] : ["old"], metadata: { price: index % 3 } }));
  await server.call("POST", "/import", { entries });
  for (const [index, name] of ["early", "late"].entries()) {
    const body = new FormData();
    const sidecar = { taken: `202${index}-06-30T12:00:00`, rating: 5 - 3 * index };
    body.append("entries", JSON.stringify([{ id: name, filename: name, sidecar }]));
    body.append("image", new Blob([pictures[4].buffer]), name);
    assert((await fetch(`${server.url}/import`, { method: "POST", body })).ok);
  }
  await visit(browser, server, {}, async (page) => {
    async function filter(set) {
      await page.goto("/");
      await buttonNamed(page, "Filter").click();
      await set();
      await buttonNamed(page, "Apply").click();
      return tileIds(page);
    }
    const typed = (fields) =>
      filter(async () => {
        for (const [name, text] of Object.entries(fields)) await page.getByLabel(name, { exact: true }).fill(text);
      });
    assert.deepEqual(await typed({ Folder: "trip" }), names.slice(0, 2));
    assert.deepEqual(await typed({ "Metadata key": "price", "Its value": "0" }), [names[3], names[0]]);
    assert.deepEqual(await typed({ "Taken from": "2021-01-01", "Taken until": "2021-06-30" }), ["late"]);
    assert.deepEqual(await filter(() => page.getByLabel("Rating").selectOption("4")), ["early"]);
    assert.equal((await filter(() => page.getByLabel("Only unlabelled").check())).length, 5);
    await assertAccessible(page);
    await buttonNamed(page, "Drop the filter Unlabelled").click();
    await settled(page);
    await page.getByLabel("Order").selectOption("desc price");
    assert.deepEqual((await tileIds(page)).slice(0, 2), [names[2], names[1]]);
    await page.getByRole("combobox", { name: "Search" }).fill("cat");
    await page.keyboard.press("Enter");
    await sees(page, "Name has “cat”");
    assert.deepEqual(await tileIds(page), [names[2]]);
  });
});
