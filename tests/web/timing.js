// For benches/features.py: `node timing.js URL ID LABEL` prints the ms from opening each view until it is drawn.

import { launch, newPage, settled } from "./browser.js";

const [url, id, label] = process.argv.slice(2);
const VIEWS = {
  library: {},
  "library by name": { name: "77" },
  search: { id },
  suggestions: { suggest: label },
  duplicates: { view: "duplicates" },
  history: { view: "history" },
  labelling: { view: "label" },
};

const browser = await launch();
try {
  const page = await newPage(browser, url);
  // The browser's own start is left out.
  await page.goto("/docs");
  const times = {};
  for (const [name, address] of Object.entries(VIEWS)) {
    const started = performance.now();
    await page.goto(`/?${new URLSearchParams(address)}`);
    await settled(page);
    times[name] = performance.now() - started;
  }
  console.log(JSON.stringify(times));
} finally {
  await browser.close();
}
