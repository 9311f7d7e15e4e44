// The server's queues of predictions, for the question that an address puts.

import { call, withParams } from "./api.js";
import { filterOf } from "./filters.js";

/**
 * @typedef {import("./address.js").Address} Address
 * @typedef {{id: string, label: string | null, confidence: number}} Prediction
 * @typedef {{images: Prediction[], total?: number, classes?: import("./api.js").LabelCount[], examples: number,
 *   open: number, sure?: number}} Predictions
 */

/** The confidence from which the server calls a prediction sure. */
export const SURE = 0.9;

/** @param {Address} address @returns {string[] | undefined} */
export const classesOf = (address) => (address.classes ? JSON.parse(address.classes) : undefined);

/** @param {Address} address */
export const questionOf = (address) => ({
  labels: classesOf(address),
  filter: filterOf(address),
  descriptor: address.descriptor,
});

/** @param {Address} address @param {"ask" | "sure" | "suspect"} queue @param {object} fields @returns {Promise<Predictions>} */
export const predictions = (address, queue, fields = {}) =>
  call("GET", withParams("/predictions", { queue, ...questionOf(address), ...fields }));
