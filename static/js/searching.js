// Turns an address into a page of hits.

import { currentVisit } from "./address.js";
import { call, isProblem, labelPath, multipart, withParams } from "./api.js";
import { notify } from "./dialogs.js";
import { verdictsOf } from "./marks.js";
import { queryPicture } from "./query-pictures.js";

/** @typedef {import("./address.js").Address} Address @typedef {import("./api.js").Page} Page */

/** @param {Address} address */
export const filterOf = (address) => (address.in ? { labels: [address.in] } : undefined);

/** @param {Address} address */
export const cropOf = (address) => address.crop?.split(",").map(Number);

/** Every judgement is sent each time, so nothing depends on what the server remembers. @param {Address} address @returns {Promise<Page>} */
export async function startSearch(address) {
  const { id, label, text, picture, suggest, descriptor, rounds = [] } = address;
  const options = { descriptor, filter: filterOf(address) };
  if (suggest) return call("GET", withParams(`${labelPath(suggest)}/suggestions`, options));
  const verdicts = [...verdictsOf(rounds)];
  const judged = (/** @type {boolean} */ wanted) =>
    verdicts.flatMap(([id, verdict]) => (verdict === wanted ? [id] : []));
  const feedback = rounds.length > 0 && {
    relevant: judged(true),
    irrelevant: judged(false),
    hide_judged: address.judged !== "show",
  };
  const fields = { id, label, text, crop: cropOf(address), ...options, ...feedback };
  return call(
    "POST",
    feedback ? "/feedback" : "/query",
    picture ? multipart(await queryPicture(picture), fields) : fields,
  );
}

/** Continues this history entry's search if it has one. @param {Address} address @param {AbortSignal} signal */
export async function fetchPage(address, signal) {
  const number = Math.max(1, Math.trunc(Number(address.page)) || 1);
  /** @returns {Promise<Page>} */
  const turn = (/** @type {string} */ search) => call("GET", `/query/${search}?page=${number}`);
  const { searchId } = currentVisit();
  if (searchId) {
    try {
      return await turn(searchId);
    } catch (error) {
      if (!isProblem(error, "search_expired")) throw error;
    }
  }
  const first = await startSearch(address);
  signal.throwIfAborted();
  history.replaceState({ searchId: first.search_id }, "");
  if (searchId) notify("That search had expired, so it was run again. Your marks are kept.");
  return number === 1 ? first : turn(first.search_id);
}
