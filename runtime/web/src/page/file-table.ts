/** A features file as a table, which fills as its rows are scored. */

import { complain, element, onFiles, say, showProgress } from "./dom.js";
import type { OpenBundle } from "./models.js";
import type { Reading } from "./scoring.js";
import { signed, wordsAnd } from "./text.js";

const rows = element<HTMLTableSectionElement>("rows");
const [wordsAlone, allowUnfamiliar] = [element<HTMLInputElement>("words-alone"), element<HTMLInputElement>("allow-unfamiliar")];

let bundle: OpenBundle | undefined;
let file: File | undefined;
let turn = 0; // goes up with each new table, which stops the filling of the last

export function scoreFileWith(opened: OpenBundle): void {
  bundle = opened;
  element<HTMLFieldSetElement>("file").disabled = false;
  fillTable();
}

async function fillTable(): Promise<void> {
  if (!bundle || !file) return;
  const [{ worker }, ownTurn] = [bundle, ++turn];
  rows.replaceChildren();
  element("table").hidden = true;
  say("file-error", "");
  say("file-summary", file.name);
  showProgress("file-progress", "Reading…");
  try {
    const leeway = { wordsAlone: wordsAlone.checked, allowUnfamiliar: allowUnfamiliar.checked };
    const { count, used } = await worker.call("openFeatures", file, leeway);
    for (let done = 0; done < count; ) {
      const readings = await worker.call("scoreFeatures", done);
      if (turn !== ownTurn) return;
      for (const reading of readings) rows.append(rowOf(++done, reading));
      element("table").hidden = false;
      showProgress("file-progress", `Scored ${done} of ${count}`, done, count);
    }
    say("file-summary", `${file.name}: ${count} ${count === 1 ? "utterance" : "utterances"}, from ${wordsAnd(used)}.`);
  } catch (error) {
    if (turn !== ownTurn) return;
    complain("file-error", error);
  }
  showProgress("file-progress");
}

function rowOf(number: number, { text, score, sentiment }: Reading): HTMLTableRowElement {
  const row = document.createElement("tr");
  row.dataset.sentiment = sentiment;
  for (const content of [String(number), sentiment === "unknown" ? "?" : signed(score), text]) row.insertCell().textContent = content;
  return row;
}

onFiles("features", ([chosen]) => {
  file = chosen;
  fillTable();
});
for (const box of [wordsAlone, allowUnfamiliar]) box.addEventListener("change", fillTable);
