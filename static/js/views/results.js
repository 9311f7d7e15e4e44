// What searches and suggestions have in common: sixteen hits, their pages, and the options that shape them.

import { adjust, currentVisit } from "../address.js";
import { heading, pager } from "../controls.js";
import { field, h, menu } from "../dom.js";
import { filterButton, filterChips } from "../filters.js";
import { overview } from "../overview.js";
import { number } from "../words.js";

/** @typedef {import("../address.js").Address} Address @typedef {import("../api.js").Page} Page */

const DESCRIPTORS = new Map([
  ["classic", "colour, texture, shape"],
  ["regions", "areas of colour"],
  ["mth", "colour with edges"],
  ["layout", "where things lie"],
  ["combined", "all four together"],
  ["neural", "what it shows"],
]);

/** @param {string} title @param {Address} address @param {Page} page */
export function resultsHeading(title, address, { page, next, stats }) {
  const time = stats.search_ms < 10 ? stats.search_ms.toFixed(2) : number(Math.round(stats.search_ms));
  const turn = (/** @type {number} */ to) => () =>
    adjust({ ...address, page: to > 1 ? String(to) : undefined }, { search: currentVisit().search });
  return heading(
    title,
    `${time} ms · library of ${number(stats.images)}`,
    pager(`Page ${number(page)}`, page > 1 && turn(page - 1), !!next && turn(page + 1)),
  );
}

/** @param {string} name @param {"descriptor" | "in" | "least"} option @param {string | undefined} chosen @param {string[][]} choices */
export function optionMenu(name, option, chosen, choices) {
  const select = menu(choices, chosen, { "data-focus": option, disabled: choices.length < 2 });
  select.onchange = () => adjust({ [option]: select.value });
  return field(name, select);
}

/** @param {string} chosen @param {boolean} isFixed */
export function descriptorMenu(chosen, isFixed = false) {
  const names = isFixed ? [] : [...(overview.stats?.descriptors ?? []).map(({ name }) => name), "combined"];
  const choices = [...new Set([...names, chosen])].map((name) => [
    name,
    `${name}: ${DESCRIPTORS.get(name) ?? "your own"}`,
  ]);
  return optionMenu("Compare by", "descriptor", chosen, choices);
}

/** @param {Address} address @param {Page} page */
export function searchOptions(address, page) {
  const labels = new Set([...overview.labels.map(({ label }) => label), ...(address.in ? [address.in] : [])]);
  return h(
    "div",
    { class: "stack tight options" },
    descriptorMenu(page.descriptor, !!address.text),
    optionMenu("Only with label", "in", address.in, [
      ["", "Any, or none"],
      ...[...labels].map((label) => [label, label]),
    ]),
    h("div", { class: "row" }, filterButton(address), filterChips(address)),
  );
}

export function modelHint() {
  const words = "A model would also find pictures by what they show, and by words: start the server with ";
  return !overview.stats?.model && h("p", { class: "muted model-hint" }, words, h("code", {}, "--model siglip"), ".");
}
