// Turns an address and the verdicts so far into a page of hits.

import { currentVisit, remember } from "./address.js";
import { call, isProblem, labelPath, multipart, withParams } from "./api.js";
import { notify } from "./dialogs.js";
import { filterOf } from "./filters.js";
import { idsWith } from "./marks.js";
import { queryPicture } from "./query-pictures.js";

/**
 * @typedef {import("./address.js").Address} Address
 * @typedef {import("./api.js").Page} Page
 * @typedef {import("./marks.js").Verdicts} Verdicts
 */

/** @param {Address} address */
export const cropOf = (address) => address.crop?.split(",").map(Number);

/** @param {Address} address */
export const pageOf = (address) => Math.max(1, Math.trunc(Number(address.page)) || 1);

/** Every judgement is sent each time, so nothing depends on what the server remembers. @param {Address} address @param {Verdicts} verdicts */
function fieldsOf(address, verdicts) {
  const { id, label, text, descriptor } = address;
  const feedback = verdicts.size > 0 && {
    relevant: idsWith(verdicts, true),
    irrelevant: idsWith(verdicts, false),
    hide_judged: address.judged !== "show",
  };
  return { id, label, text, crop: cropOf(address), descriptor, filter: filterOf(address), ...feedback };
}

/** @param {Address} address @param {Verdicts} verdicts @returns {Promise<Page>} */
async function startSearch(address, verdicts) {
  const fields = fieldsOf(address, verdicts);
  if (address.suggest) return call("GET", withParams(`${labelPath(address.suggest)}/suggestions`, fields));
  const body = address.picture ? multipart(await queryPicture(address.picture), fields) : fields;
  return call("POST", verdicts.size > 0 ? "/feedback" : "/query", body);
}

/** Continues this history entry's search if it still fits. @param {Address} address @param {Verdicts} verdicts @param {AbortSignal} signal */
export async function fetchPage(address, verdicts, signal) {
  /** @returns {Promise<Page>} */
  const turn = (/** @type {string} */ id) => call("GET", `/query/${id}?page=${pageOf(address)}`);
  const request = JSON.stringify(fieldsOf(address, verdicts));
  const { search } = currentVisit();
  if (search?.request === request) {
    try {
      return await turn(search.id);
    } catch (error) {
      if (!isProblem(error, "search_expired")) throw error;
    }
  }
  const first = await startSearch(address, verdicts);
  signal.throwIfAborted();
  remember({ search: { id: first.search_id, request } });
  if (search?.request === request) notify("That search had expired, so it was run again. Your marks are kept.");
  return pageOf(address) === 1 ? first : turn(first.search_id);
}
