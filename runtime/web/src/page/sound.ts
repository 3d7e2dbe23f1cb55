/** Mono samples at 16 kHz, from a file or from the microphone. The browser does the decoding and the resampling. */

const RATE = 16_000;
const MAX_FILE_BYTES = 50e6; // a file is decoded whole before its length is known
const LOSSLESS = "audio/webm;codecs=pcm";

export const secondsOf = (samples: Float32Array) => samples.length / RATE;

export async function samplesOf(sound: Blob): Promise<Float32Array> {
  if (sound.size > MAX_FILE_BYTES) throw new Error("The file is over 50 MB, and this page scores one utterance. Use msa-run predict FILE.");
  const decoded = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await sound.arrayBuffer()).catch((cause) => {
    throw new Error("This browser finds no sound in that. Try a WAV or MP3 file, or a longer recording.", { cause });
  });
  const channels = Array.from({ length: decoded.numberOfChannels }, (_, channel) => decoded.getChannelData(channel));
  return channels[0]!.map((_, place) => channels.reduce((sum, channel) => sum + channel[place]!, 0) / channels.length);
}

export interface Recording {
  stop(): void;
  /** Settles when it is stopped, or has reached its limit. */
  samples: Promise<Float32Array>;
}

export async function record(mostSeconds: number): Promise<Recording> {
  // These filters are made for calls, and change how a voice sounds.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((cause: Error) => {
    throw new Error(`The microphone could not be opened (${cause.message}). Allow it for this page, or choose a sound file.`, { cause });
  });
  const recorder = new MediaRecorder(stream, MediaRecorder.isTypeSupported(LOSSLESS) ? { mimeType: LOSSLESS } : {});
  const limit = setTimeout(() => recorder.stop(), 1000 * mostSeconds);
  const sound = new Promise<Blob>((resolve) => {
    recorder.ondataavailable = ({ data }) => {
      clearTimeout(limit);
      stream.getTracks().forEach((track) => track.stop());
      resolve(data);
    };
  });
  recorder.start();
  return { stop: () => recorder.stop(), samples: sound.then(samplesOf).then((samples) => samples.subarray(0, mostSeconds * RATE)) };
}
