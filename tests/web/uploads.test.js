// Filling a library: folders, taken names, and what goes wrong on the way.

import assert from "node:assert/strict";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { after, before, test } from "node:test";
import { assertAccessible, buttonNamed, choose, colourOf, launch, sees, visit } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

let browser, pictures;

before(async () => {
  browser = await launch();
  pictures = await paint(browser, everyKind(1));
});
after(() => browser.close());

async function writeFolder(folder, files) {
  for (const { name, buffer } of files) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), buffer);
  }
}

/** A drop as the browser itself makes it, since a script cannot make one of a folder. */
async function drop(page, path) {
  const input = await page.context().newCDPSession(page);
  const data = { items: [], files: [path], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "dragOver", "drop"])
    await input.send("Input.dispatchDragEvent", { type, x: 1100, y: 300, data });
}

test("an empty library takes a folder, and names each failure", async (context) => {
  const server = await Server.within(context, []);
  const folder = join(server.folder, "trip");
  const others = [
    { name: "broken.jpg", buffer: pictures[0].buffer.subarray(0, 900) },
    { name: ".hidden", buffer: "" },
  ];
  await writeFolder(folder, [...pictures, ...others]);
  await visit(browser, server, { refusals: /status of 422/ }, async (page) => {
    await sees(page, "Drop pictures or a folder here");
    await page.getByLabel("Label each picture with its folder’s name").check();
    await assertAccessible(page);
    await choose(page, "Choose a folder", folder);
    await sees(page, "Added 5 pictures");
    assert.deepEqual(await page.locator(".failures strong").allTextContents(), ["trip/broken.jpg"]);
    await sees(page, "Left out 1 hidden or system file.");
    await page.locator(".tile").nth(4).waitFor();
    assert.deepEqual(await server.ids("sea"), ["trip/sea/0.jpg"]);
    await assertAccessible(page);

    await drop(page, join(folder, "sea"));
    await page.locator('.tile[data-id="sea/0.jpg"]').waitFor();
  });
});

test("a folder of links is not passed over in silence, and a link itself can be dropped", async (context) => {
  const server = await Server.within(context, []);
  const folder = join(server.folder, "links");
  await writeFolder(server.folder, [pictures[0]]);
  await mkdir(folder);
  await symlink(join(server.folder, pictures[0].name), join(folder, "link.jpg"));
  await visit(browser, server, {}, async (page) => {
    const warning = /nothing to add in that folder.*symbolic links/;
    await choose(page, "Choose a folder", folder);
    await sees(page, warning);
    await buttonNamed(page, "Dismiss").click();
    await drop(page, folder);
    await sees(page, warning);
    await drop(page, join(folder, "link.jpg"));
    await sees(page, "Added 1 picture");
  });
});

test("taken names show both pictures, and a double click replaces only one", async (context) => {
  const named = (files) => files.map((file, index) => ({ ...file, name: `${index}.jpg` }));
  const [old, fresh] = [named(pictures.slice(0, 4)), named(pictures.slice(1))];
  const server = await Server.within(context, old);
  const sizes = () => Promise.all(old.map(async ({ name }) => (await server.record(name)).size));
  await visit(browser, server, { refusals: /status of 409/ }, async (page) => {
    const shown = page.locator('.tile[data-id="0.jpg"] img.loaded');
    const before = await colourOf(shown);
    await buttonNamed(page, "Add pictures").click();
    await choose(page, "Choose pictures", fresh);
    await sees(page, "4 with a taken name");
    await buttonNamed(page, "Decide on taken names").click();
    await page.locator(".clash img.loaded").nth(5).waitFor();
    await assertAccessible(page);
    await buttonNamed(page, "Replace: 0.jpg").dblclick();
    await buttonNamed(page, "Keep both for all").click();
    await sees(page, "Added 4 pictures");
    assert.deepEqual(
      await sizes(),
      [fresh[0], ...old.slice(1)].map(({ buffer }) => buffer.length),
    );
    assert.equal((await server.record("3 (2).jpg")).size, fresh[3].buffer.length);
    while ((await colourOf(shown)) === before) await page.waitForTimeout(20);

    await buttonNamed(page, "Undo").click();
    await sees(page, "Undone.");
    assert.deepEqual(
      await server.ids(),
      old.map(({ name }) => name),
    );
    assert.deepEqual(
      await sizes(),
      old.map(({ buffer }) => buffer.length),
    );
  });
});

test("an outage holds the uploads, and only real failures are named", async (context) => {
  const server = await Server.within(context, [pictures[0]]);
  const folder = join(server.folder, "trip");
  const many = Array.from({ length: 20 }, (_, index) => ({ name: `${index}.jpg`, buffer: pictures[index % 5].buffer }));
  await writeFolder(folder, many.slice(0, 2));
  await visit(browser, server, { refusals: /status of 415|ERR_/ }, async (page) => {
    await buttonNamed(page, "Add pictures").click();
    let sent = 0;
    await page.route("**/upload", (route) => (sent++ < 1 ? route.continue() : route.abort()));
    await choose(page, "Choose a folder", folder);
    await sees(page, "1 picture waiting");
    await writeFolder(folder, [...many.slice(2), { name: "notes.jpg", buffer: "hello" }]);
    await server.halt();
    await page.unroute("**/upload");
    await buttonNamed(page, "Add pictures").click();
    await choose(page, "Choose a folder", folder);
    await sees(page, "21 pictures waiting");
    assert.equal(await buttonNamed(page, "Try again").count(), 1);
    await rm(join(folder, "7.jpg"));
    await server.run();
    await buttonNamed(page, "Try again").click();
    await sees(page, "Added 19 pictures");
    const reasons = (await page.locator(".failures li").allTextContents()).sort();
    assert.equal(reasons.length, 2);
    assert.match(reasons[0], /7.jpgThe browser cannot read it/);
    assert.match(reasons[1], /notes.jpgThis seems to be .*\. Choose a picture/);
  });
});
