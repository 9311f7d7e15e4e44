// What searches and suggestions have in common: sixteen hits, their pages, and the options that shape them.

import { go } from "../address.js";
import { heading, pager } from "../controls.js";
import { h } from "../dom.js";
import { overview } from "../overview.js";
import { number } from "../words.js";

/** @typedef {import("../address.js").Address} Address @typedef {import("../api.js").Page} Page */

/** @type {Record<string, string | undefined>} */
const DESCRIPTORS = {
  classic: "colour, texture, shape",
  regions: "areas of colour",
  mth: "colour with edges",
  layout: "where things lie",
  combined: "all four together",
  neural: "what it shows",
};

/** @param {string} title @param {Address} address @param {Page} page */
export function resultsHeading(title, address, { search_id: searchId, page, next, stats }) {
  const time = stats.search_ms < 10 ? stats.search_ms.toFixed(2) : number(Math.round(stats.search_ms));
  // A page that was served before costs no scoring.
  const scored = stats.scored ? `${number(stats.scored)} scored of ${number(stats.images)}` : "already ranked";
  const turn = (/** @type {number} */ to) => () =>
    go({ ...address, page: to > 1 ? String(to) : undefined }, { searchId });
  return heading(
    title,
    `${time} ms · ${scored}`,
    pager(`Page ${number(page)}`, page > 1 && turn(page - 1), !!next && turn(page + 1)),
  );
}

/** @param {Address} address @param {Page} page */
export function searchOptions(address, page) {
  /** @param {string} name @param {"descriptor" | "in"} field @param {string} chosen @param {string[][]} options */
  function select(name, field, chosen, options) {
    const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
      go({ ...address, [field]: target.value, page: undefined });
    const entries = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
    const menu = h("select", { id: field, "data-focus": field, disabled: options.length < 2, onchange }, entries);
    return h("div", { class: "field" }, h("label", { for: field }, name), menu);
  }
  const names = address.text ? [] : ["combined", ...(overview.stats?.descriptors ?? []).map(({ name }) => name)];
  const descriptors = Object.keys(DESCRIPTORS).filter((name) => names.includes(name) || name === page.descriptor);
  const labels = new Set([...overview.labels.map(({ label }) => label), ...(address.in ? [address.in] : [])]);
  return h(
    "div",
    { class: "stack options" },
    select(
      "Compare by",
      "descriptor",
      page.descriptor,
      descriptors.map((name) => [name, `${name}: ${DESCRIPTORS[name]}`]),
    ),
    select("Only with label", "in", address.in ?? "", [
      ["", "Any, or none"],
      ...[...labels].map((label) => [label, label]),
    ]),
  );
}
