/** The demo page: opens a bundle, and hands it to the parts of the page that use it. */

import type { BundleSource } from "../predictor.js";
import { complain, element, onFiles, say, showLoading, showProgress } from "./dom.js";
import { scoreFileWith } from "./file-table.js";
import { ModelWorker, type OpenBundle } from "./models.js";
import { scoreSentenceWith } from "./sentence.js";
import { wordsAnd } from "./text.js";
import { listenWith } from "./voice.js";

const NO_FILES =
  "No files came. The folder may be empty, or a link such as bundles/latest, which browsers do not follow: choose the folder that it points to.";

let current: OpenBundle | undefined;
let opening: ModelWorker | undefined;

/** In a worker of its own, so that the open bundle goes on working unless this one loads. */
async function openBundle(source: BundleSource): Promise<void> {
  opening?.close();
  const worker = (opening = new ModelWorker((progress) => showLoading("bundle-progress", progress)));
  say("bundle-error", "");
  element("retry").hidden = true;
  showProgress("bundle-progress", "Loading…");
  try {
    use({ source, worker, ...(await worker.call("open", source)) });
  } catch (error) {
    worker.close();
    if (opening !== worker) return; // a later choice took its place
    element("retry").hidden = false;
    element("retry").onclick = () => openBundle(source);
    complain("bundle-error", error);
  }
  opening = undefined;
  showProgress("bundle-progress");
}

function use(bundle: OpenBundle): void {
  current?.worker.close();
  current = bundle;
  const { manifest, precision, modalities } = bundle;
  const warning = manifest.inputs.synthetic ? " Trained on synthetic data." : "";
  say("bundle", `${manifest.model}, ${precision}. Reads ${wordsAnd(modalities)}.${warning}`);
  listenWith(bundle);
  scoreSentenceWith(bundle);
  scoreFileWith(bundle);
}

onFiles("folder", openBundle, () => complain("bundle-error", NO_FILES));
onFiles("files", openBundle);

const served = document.querySelector<HTMLMetaElement>("meta[name=bundle]")!.content;
if (served) openBundle(new URL(served, location.href).href);
