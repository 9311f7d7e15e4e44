// A view's marks, as the list of steps that made them. The tab's storage holds that list, and all else follows from it.

import { ownName } from "./collection.js";

/**
 * True is relevant, false is irrelevant, and a step without a verdict takes marks back.
 * @typedef {{ids: string[], verdict?: boolean}} Marking
 * @typedef {Marking | "refine"} Step
 * @typedef {Map<string, boolean>} Verdicts
 */

/** @param {Step[]} steps @returns {Verdicts} */
function verdictsAfter(steps) {
  const verdicts = new Map();
  for (const step of steps) {
    if (step === "refine") continue;
    for (const id of step.ids) {
      verdicts.delete(id);
      if (step.verdict !== undefined) verdicts.set(id, step.verdict);
    }
  }
  return verdicts;
}

/** @param {Verdicts} verdicts @param {boolean} wanted */
export const idsWith = (verdicts, wanted) => [...verdicts].flatMap(([id, verdict]) => (verdict === wanted ? [id] : []));

/** @type {Map<string, Marks>} */
const opened = new Map();

/** @param {string} name */
export function marksFor(name) {
  const marks = opened.get(name) ?? new Marks(ownName(`marks ${name}`));
  opened.set(name, marks);
  return marks;
}

export class Marks {
  /** @type {Step[]} */
  steps;
  verdicts;
  /** The view that shows these marks sets this. */
  onchange = () => {};

  /** @param {string} key */
  constructor(key) {
    this.key = key;
    this.steps = JSON.parse(sessionStorage.getItem(key) ?? "[]");
    this.verdicts = verdictsAfter(this.steps);
  }

  get size() {
    return this.verdicts.size;
  }

  get rounds() {
    return this.steps.filter((step) => step === "refine").length;
  }

  /** @param {string} id */
  get(id) {
    return this.verdicts.get(id);
  }

  /** @param {boolean} verdict */
  ids(verdict) {
    return idsWith(this.verdicts, verdict);
  }

  /** The verdicts as they stood when a round, counted from 1, was refined. @param {number} round */
  asRefined(round) {
    const ends = this.steps.flatMap((step, index) => (step === "refine" ? [index] : []));
    return verdictsAfter(this.steps.slice(0, [0, ...ends][round]));
  }

  /** @param {Verdicts} others */
  differsFrom(others) {
    return others.size !== this.size || [...others].some(([id, verdict]) => this.get(id) !== verdict);
  }

  /** The present verdicts, each in the round that gave it. @returns {Verdicts[]} */
  byRound() {
    const roundOf = new Map();
    let round = 0;
    for (const step of this.steps) {
      if (step === "refine") round++;
      else for (const id of step.ids) roundOf.set(id, round);
    }
    const rounds = Array.from({ length: round + 1 }, () => new Map());
    for (const [id, verdict] of this.verdicts) rounds[roundOf.get(id)].set(id, verdict);
    return rounds;
  }

  /** Whether someone has ruled this very picture out, or unmarked it alone. @param {string} id */
  isCorrected(id) {
    const last = this.steps.findLast((step) => step !== "refine" && step.ids.includes(id));
    return typeof last === "object" && (last.verdict === false || (!last.verdict && last.ids.length === 1));
  }

  /** Whether a picture that was once relevant has been corrected. */
  get hasCorrection() {
    return this.steps.some((step) => step !== "refine" && step.verdict && step.ids.some((id) => this.isCorrected(id)));
  }

  /** @param {string[]} ids @param {boolean | undefined} verdict */
  set(ids, verdict) {
    const changed = ids.filter((id) => this.get(id) !== verdict);
    if (changed.length > 0) this.#save([...this.steps, { ids: changed, verdict }]);
  }

  clear() {
    this.set([...this.verdicts.keys()], undefined);
  }

  refine() {
    if (this.steps.at(-1) !== "refine") this.#save([...this.steps, "refine"]);
  }

  undo() {
    this.#save(this.steps.slice(0, -1));
  }

  /** Continues with other steps in place of the present marks, which undo brings back. @param {Step[]} steps */
  adopt(steps) {
    this.clear();
    this.#save([...this.steps, ...steps]);
  }

  /** Forgets marks that the library now holds. Any made or changed meanwhile stay. @param {Verdicts} saved */
  settle(saved) {
    const isLeft = (/** @type {string} */ id) => this.get(id) !== saved.get(id);
    const left = this.steps.map((step) => (step === "refine" ? step : { ...step, ids: step.ids.filter(isLeft) }));
    this.#save(left.filter((step) => step === "refine" || step.ids.length > 0));
  }

  /** @param {Step[]} steps */
  #save(steps) {
    this.steps = steps;
    this.verdicts = verdictsAfter(steps);
    sessionStorage.setItem(this.key, JSON.stringify(steps));
    this.onchange();
  }
}
