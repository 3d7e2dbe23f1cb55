/** The demo page. Whatever comes from the user or from a file is shown through textContent, never as markup. */

import { type Features, readFeatures, wordsOf } from "./features.js";
import { MsaError, Predictor, type Utterance } from "./predictor.js";

const NAMES = { audio: "voice", visual: "face" };
const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const [sentence, chooser] = [element<HTMLTextAreaElement>("sentence"), element<HTMLSelectElement>("utterance")];

let predictor: Predictor | undefined;
let features: Features | undefined;
let queue = Promise.resolve();

/** Steps run one after another, so that a slow one cannot show its result over a later one's. */
function enqueue(step: () => Promise<void>): void {
  queue = queue.then(async () => {
    element("error").textContent = element("result").dataset.sentiment = "";
    await step().catch((error: Error) => {
      element("error").textContent = error.message;
    });
  });
}

function onFiles(id: string, step: (files: File[]) => Promise<void>): void {
  const input = element<HTMLInputElement>(id);
  input.addEventListener("change", () => {
    const files = [...input.files!];
    input.value = ""; // or choosing the same file again would do nothing
    if (files.length) enqueue(() => step(files));
  });
}

async function openBundle(files: File[]): Promise<void> {
  await predictor?.close();
  predictor = undefined;
  element<HTMLFieldSetElement>("input").disabled = true;
  element("bundle").textContent = "Loading…";
  try {
    predictor = await Predictor.open(files);
  } finally {
    element("bundle").textContent = predictor ? describe(predictor) : "No bundle is open.";
  }
  element<HTMLFieldSetElement>("input").disabled = false;
  await predictor.score({ words: [], without: predictor.modalities }); // the first run is slow, and not typical
  await show();
}

function describe({ manifest, precision, modalities }: Predictor): string {
  const reads = ["words", ...modalities.map((name) => NAMES[name])].join(", ");
  return `${manifest.model}, ${precision}. Reads ${reads}.${manifest.inputs.synthetic ? " Trained on synthetic data." : ""}`;
}

async function openFeatures([file]: File[]): Promise<void> {
  features = readFeatures(new Uint8Array(await file!.arrayBuffer()));
  chooser.replaceChildren();
  features.utterances.forEach(({ words }, index) => chooser.add(new Option(`${index + 1}. ${words.join(" ").slice(0, 80)}`)));
  chooser.hidden = false;
  await chooseUtterance();
}

async function chooseUtterance(): Promise<void> {
  sentence.value = features?.utterances[chooser.selectedIndex]?.words.join(" ") ?? "";
  await show();
}

/** The chosen utterance with its features, or else the typed words alone. */
function current({ manifest, modalities }: Predictor): Utterance {
  const chosen = features?.utterances[chooser.selectedIndex];
  for (const name of chosen ? modalities : []) {
    const [found, expected] = [features?.sets[name], manifest.inputs.features[name]?.feature_set];
    if (found && expected && found !== expected) {
      throw new MsaError(`The file has ${name} features from ${found}, but this model was trained on ${expected}.`);
    }
  }
  const utterance = chosen ?? { words: wordsOf(sentence.value) };
  return { ...utterance, without: modalities.filter((name) => !utterance[name]) };
}

async function show(): Promise<void> {
  if (!predictor) return;
  const utterance = current(predictor);
  if (!utterance.words.length) return;
  const started = performance.now();
  const score = await predictor.score(utterance);
  const milliseconds = performance.now() - started;

  const scale = predictor.manifest.label_scale;
  const used = predictor.modalities.filter((name) => utterance[name]).map((name) => NAMES[name]);
  const sentiment = predictor.canRead(utterance) ? predictor.sentiment(score) : "unknown";
  element("score").textContent = sentiment === "unknown" ? "?" : `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(2)}`;
  element("sentiment").textContent = element("result").dataset.sentiment = sentiment;
  element("marker").style.left = `${50 + 50 * Math.max(-1, Math.min(1, score / scale))}%`;
  element("low").textContent = `−${scale}`;
  element("high").textContent = `+${scale}`;
  element("detail").textContent = `${milliseconds.toFixed(1)} ms, from ${used.length ? ["words", ...used].join(", ") : "the words alone"}`;
}

onFiles("folder", openBundle);
onFiles("files", openBundle);
onFiles("features", openFeatures);
chooser.addEventListener("change", () => enqueue(chooseUtterance));
sentence.addEventListener("input", () => {
  chooser.selectedIndex = -1; // the file's rows belong to its own words
  enqueue(show);
});
