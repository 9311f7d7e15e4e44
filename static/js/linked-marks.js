// A search's marks in its link. They go in the fragment, which can be long and is never sent.
//
// `y2=ID` marks a picture relevant in round 2, `n2` irrelevant, and `o2` takes its mark back. `and=ID` joins the step
// before. `open=2` says that the hits follow only the rounds before that one.

import { currentVisit, href, remember, showUrl } from "./address.js";
import { marksFor } from "./marks.js";

/** @typedef {import("./marks.js").Step} Step @typedef {import("./marks.js").Marks} Marks */

const MAX_ROUNDS = 1000;
/** @type {Record<string, boolean | undefined>} */
const VERDICTS = { y: true, n: false, o: undefined };

/** Marks belong to what is searched for, whatever the page or the options. @param {import("./address.js").Address} address */
export const marksOfSearch = ({ id, picture, label, text, crop }) => marksFor(href({ id, picture, label, text, crop }));

/** @param {Marks} marks */
export const roundsShown = (marks) => Math.min(currentVisit().rounds ?? 0, marks.rounds);

/** @param {Marks} marks */
export function showInLink(marks) {
  const entries = new URLSearchParams();
  let round = 1;
  for (const step of marks.steps) {
    if (step === "refine") {
      round++;
      continue;
    }
    const letter = Object.keys(VERDICTS).find((letter) => VERDICTS[letter] === step.verdict);
    step.ids.forEach((id, index) => entries.append(index ? "and" : `${letter}${round}`, id));
  }
  const shown = roundsShown(marks);
  if (shown < marks.rounds || typeof marks.steps.at(-1) === "object") entries.append("open", String(shown + 1));
  showUrl(`${location.pathname}${location.search}${entries.size ? `#${entries}` : ""}`);
}

/** Takes in the marks of a link that has just been opened. @param {Marks} marks */
export function readLink(marks) {
  if (currentVisit().rounds !== undefined) return;
  const { steps, shown } = parse(new URLSearchParams(location.hash.slice(1)));
  const isNews = steps.length > 0 && JSON.stringify(steps) !== JSON.stringify(marks.steps);
  const before = isNews ? marks.rounds : 0;
  // The view on show may be this search's, and must not write over the link.
  marks.onchange = () => {};
  if (isNews) marks.adopt(steps);
  remember({ rounds: shown && before + shown });
}

/** @param {URLSearchParams} entries */
function parse(entries) {
  /** @type {Step[]} */
  const steps = [];
  let round = 1;
  for (const [key, id] of entries) {
    const last = steps.at(-1);
    const [, letter, number] = /^([yno])(\d+)$/.exec(key) ?? [];
    if (key === "and" && typeof last === "object") last.ids.push(id);
    if (!letter) continue;
    for (; round < Math.min(Number(number), MAX_ROUNDS); round++) steps.push("refine");
    steps.push({ ids: [id], verdict: VERDICTS[letter] });
  }
  const open = Math.trunc(Number(entries.get("open")));
  if (open >= 1 && open <= round) return { steps, shown: open - 1 };
  return steps.length > 0 ? { steps: /** @type {Step[]} */ ([...steps, "refine"]), shown: round } : { steps, shown: 0 };
}
