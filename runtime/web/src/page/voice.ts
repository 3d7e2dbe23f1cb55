/** The microphone and the sound file: from samples to a voice row, and to words if the bundle has a recogniser. */

import { complain, element, onFiles, say, showLoading, showProgress } from "./dom.js";
import { ModelWorker, type OpenBundle } from "./models.js";
import { setVoice } from "./sentence.js";
import { record, type Recording, samplesOf, secondsOf } from "./sound.js";

const recordButton = element<HTMLButtonElement>("record");

let bundle: OpenBundle | undefined;
let recogniser: { worker: ModelWorker; ready: Promise<void> } | undefined;
let recording: Recording | undefined;
let turn = 0; // goes up whenever the sound in hand is dropped, so that late answers about it are dropped too

export function listenWith(opened: OpenBundle): void {
  bundle = opened;
  forgetSound();
  recogniser?.worker.close();
  recogniser = undefined;
  showProgress("recogniser-progress");
  element<HTMLFieldSetElement>("listening").disabled = !opened.longestSound;
  if (opened.hasRecogniser) startRecogniser(opened);
}

function forgetSound(): void {
  turn++;
  recording?.stop();
  setVoice(undefined);
  element("forget").hidden = true;
  showProgress("sound-progress");
  say("sound-error", "");
  say("sound", hint(bundle!));
}

function hint({ manifest, longestSound, hasRecogniser }: OpenBundle): string {
  if (!manifest.front_end) return "This bundle takes no sound, because it was not exported with --target web.";
  if (!longestSound) return manifest.front_end.cannot.audio ?? "This bundle reads no voice, and has no recogniser.";
  return `Up to ${longestSound} s. ${hasRecogniser ? "The words are recognised." : "This bundle has no recogniser, so type what you say."}`;
}

/** It is large and slow, so it has a worker of its own, and typing waits neither for its loading nor for its work. */
function startRecogniser({ source }: OpenBundle): NonNullable<typeof recogniser> {
  const worker = new ModelWorker((progress) => showLoading("recogniser-progress", { ...progress, file: "the recogniser" }));
  const started = (recogniser = { worker, ready: worker.call("openRecogniser", source) });
  showProgress("recogniser-progress", "Loading the recogniser…");
  started.ready.then(
    () => showProgress("recogniser-progress"),
    (error: Error) => {
      worker.close();
      if (recogniser !== started) return;
      recogniser = undefined; // the next sound tries again
      showProgress("recogniser-progress");
      say("sound-error", `The recogniser did not load, so type the words. ${error.message}`);
    },
  );
  return started;
}

async function takeSound(name: string, getSamples: (opened: OpenBundle) => Promise<Float32Array>): Promise<void> {
  forgetSound();
  const [opened, ownTurn] = [bundle!, turn];
  const unlessDropped = async <T>(step: Promise<T>) => {
    const value = await step;
    if (turn !== ownTurn) throw new Error("The sound was dropped.");
    return value;
  };
  try {
    const samples = await unlessDropped(getSamples(opened));
    showProgress("sound-progress", "Listening…");
    const voice = await unlessDropped(opened.worker.call("voiceOf", samples));
    if (voice && !Array.from(voice[0]!).some(Number.isFinite)) throw new Error(`${name} is silent. Check the microphone, or the file.`);
    say("sound", `${name}, ${secondsOf(samples).toFixed(1)} s.${opened.hasRecogniser ? "" : " Type what was said."}`);
    element("forget").hidden = false;
    setVoice(voice, opened.hasRecogniser ? [] : undefined);
    if (opened.hasRecogniser) {
      const words = await unlessDropped(recognised(opened, samples));
      if (!words.length) throw new Error("No words were recognised. Type what was said.");
      // Someone who did not wait for the recogniser keeps what they typed.
      if (!element<HTMLTextAreaElement>("sentence").value) setVoice(voice, words);
    }
  } catch (error) {
    if (turn === ownTurn) complain("sound-error", error);
  }
  if (turn === ownTurn) showProgress("sound-progress");
}

async function recognised(opened: OpenBundle, samples: Float32Array): Promise<string[]> {
  const { worker, ready } = recogniser ?? startRecogniser(opened);
  showProgress("sound-progress", "Recognising the words…");
  await ready;
  return worker.call("recognise", samples);
}

async function fromMicrophone({ longestSound }: OpenBundle): Promise<Float32Array> {
  recordButton.disabled = true; // while the browser asks for leave
  recording = await record(longestSound!).finally(() => (recordButton.disabled = false));
  recordButton.focus();
  recordButton.textContent = "Stop";
  say("sound", `Recording, for up to ${longestSound} s…`);
  return recording.samples.finally(() => {
    recording = undefined;
    recordButton.textContent = "Record";
    say("sound", hint(bundle!));
  });
}

recordButton.addEventListener("click", () => (recording ? recording.stop() : takeSound("The recording", fromMicrophone)));
onFiles("sound-file", ([file]) => takeSound(file!.name, () => samplesOf(file!)));
element("forget").addEventListener("click", forgetSound);
