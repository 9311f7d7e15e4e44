// Makes docs/screenshot.png, from pictures that paint.js draws.

import { fileURLToPath } from "node:url";
import { buttonNamed, launch, newPage, tileIds } from "./browser.js";
import { everyKind, paint } from "./paint.js";
import { Server } from "./server.js";

const [browser, server] = await Promise.all([launch(), Server.start()]);
try {
  await server.add(await paint(browser, everyKind(21)));
  const page = await newPage(browser, server.url);
  async function judge(count) {
    const ids = await tileIds(page);
    const wrong = ids.filter((id) => !id.startsWith("sunset/"));
    for (const id of ids.slice(0, count).filter((id) => !wrong.includes(id)))
      await buttonNamed(page, `Relevant: ${id}`).click();
    for (const id of wrong.slice(0, 1)) await buttonNamed(page, `Irrelevant: ${id}`).click();
  }
  await page.goto("/?id=sunset/3.jpg");
  await judge(9);
  await buttonNamed(page, "Refine").click();
  await judge(3);
  await page.mouse.move(0, 0);
  await page.waitForFunction(() => !document.querySelector(".thumbnail:not(.loaded)"));
  await page.screenshot({ path: fileURLToPath(new URL("../../docs/screenshot.png", import.meta.url)) });
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
