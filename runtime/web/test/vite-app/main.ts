import { Predictor } from "msa-onnx-web";

async function score(): Promise<number> {
  const predictor = await Predictor.open("/bundle");
  const sound = await (await fetch("/bundle/reference.wav")).arrayBuffer();
  const samples = (await new OfflineAudioContext(1, 1, 16_000).decodeAudioData(sound)).getChannelData(0);
  return predictor.score({ words: "it was a wonderful evening".split(" "), samples, allowUnfamiliar: true });
}

document.querySelector("output")!.textContent = await score().then(String, String);
