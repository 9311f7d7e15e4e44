// The marks of one view. True is relevant, false is irrelevant, and an unmarked picture is absent.

import { ownName } from "./collection.js";

/** @typedef {import("./address.js").Round} Round */

/** @param {Round[]} rounds @returns {Map<string, boolean>} */
export function verdictsOf(rounds) {
  const verdicts = new Map();
  for (const { relevant, irrelevant } of rounds) {
    for (const id of relevant) verdicts.set(id, true);
    for (const id of irrelevant) verdicts.set(id, false);
  }
  return verdicts;
}

/** @type {Marks | undefined} */
let latest;

/**
 * The marks made under a name, which last through page turns and reloads.
 * @param {string} name @param {Round[]} rounds The judgements to start from.
 */
export function marksFor(name, rounds = []) {
  if (latest?.name !== name) latest = new Marks(name, rounds);
  return latest;
}

/** Takes a deleted picture out of the marks at hand. @param {string} id */
export function dropMark(id) {
  latest?.set([id], undefined);
}

export class Marks {
  /** @type {Map<string, boolean>[]} */
  #earlier = [];
  #verdicts;
  #rounds;

  /** @param {string} name @param {Round[]} rounds */
  constructor(name, rounds) {
    const saved = sessionStorage.getItem(ownName(`marks ${name}`));
    this.name = name;
    this.#rounds = rounds;
    this.#verdicts = saved ? /** @type {Map<string, boolean>} */ (new Map(JSON.parse(saved))) : verdictsOf(rounds);
    /** The view that shows these marks sets this. */
    this.onchange = () => {};
  }

  get size() {
    return this.#verdicts.size;
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  /** Whether the marks differ from the judgements that they started from. */
  get hasChanged() {
    const judged = verdictsOf(this.#rounds);
    return judged.size !== this.size || [...judged].some(([id, verdict]) => this.get(id) !== verdict);
  }

  /** @param {string} id */
  get(id) {
    return this.#verdicts.get(id);
  }

  /** @param {boolean} verdict */
  ids(verdict) {
    return [...this.#verdicts.keys()].filter((id) => this.get(id) === verdict);
  }

  /** @param {string[]} ids @param {boolean | undefined} verdict */
  set(ids, verdict) {
    if (ids.every((id) => this.get(id) === verdict)) return;
    this.#earlier.push(new Map(this.#verdicts));
    for (const id of ids) {
      if (verdict === undefined) this.#verdicts.delete(id);
      else this.#verdicts.set(id, verdict);
    }
    this.#save();
  }

  undo() {
    this.#verdicts = this.#earlier.pop() ?? this.#verdicts;
    this.#save();
  }

  /** Back to the judgements that the marks started from, with no undo. */
  reset() {
    this.#earlier = [];
    this.#verdicts = verdictsOf(this.#rounds);
    this.#save();
  }

  /** The rounds so far without the marks that were taken back, and then the new marks as one more. */
  asRounds() {
    const judged = verdictsOf(this.#rounds);
    const kept = this.#rounds.map(({ relevant, irrelevant }) => ({
      relevant: relevant.filter((id) => this.get(id) === true),
      irrelevant: irrelevant.filter((id) => this.get(id) === false),
    }));
    const fresh = (/** @type {boolean} */ verdict) => this.ids(verdict).filter((id) => judged.get(id) !== verdict);
    const rounds = [...kept, { relevant: fresh(true), irrelevant: fresh(false) }];
    return rounds.filter(({ relevant, irrelevant }) => relevant.length + irrelevant.length > 0);
  }

  #save() {
    this.onchange();
    sessionStorage.setItem(ownName(`marks ${this.name}`), JSON.stringify([...this.#verdicts]));
  }
}
