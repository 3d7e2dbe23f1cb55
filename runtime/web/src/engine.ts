/** ONNX Runtime's WebAssembly, and sessions on it. */

import { env, InferenceSession } from "onnxruntime-web/wasm";
import { type Bytes, download } from "./download.js";
import { MsaError } from "./errors.js";
import type { OpenOptions } from "./options.js";

let started: Promise<void> | undefined;

/** Browsers count each core's two hardware threads, and a second thread on a core gains nothing. */
function usefulThreads(): number {
  const reported = navigator.hardwareConcurrency || 1;
  return globalThis.crossOriginIsolated ? Math.min(4, reported, Math.max(2, Math.ceil(reported / 2))) : 1;
}

/** We fetch the file ourselves, because ONNX Runtime reports no progress and never tries twice. */
async function start({ onProgress, threads = usefulThreads() }: OpenOptions): Promise<void> {
  // Bundlers find the file by this very expression.
  const url = new URL("./ort-wasm-simd-threaded.wasm", import.meta.url);
  const binary = await download(url.href, "ONNX Runtime", onProgress);
  if (!binary || !WebAssembly.validate(binary)) throw new MsaError(`${url} is missing or damaged. Serve it beside the module.`);
  env.wasm.wasmBinary = binary;
  env.wasm.numThreads = threads;
  // Each thread runs the file that starts it. A bundler would put the app's own code in that file, were it not an asset.
  if (threads > 1) env.wasm.wasmPaths = { mjs: new URL("./ort-wasm-simd-threaded.mjs", import.meta.url).href };
}

/** `weights` are the files that the graph refers to, by name. */
export async function openSession(graph: Bytes, options: OpenOptions, weights: Record<string, Bytes> = {}): Promise<InferenceSession> {
  await (started ??= start(options).catch((error) => {
    started = undefined;
    throw error;
  }));
  const externalData = Object.entries(weights).map(([path, data]) => ({ path, data }));
  return InferenceSession.create(graph, { externalData }).catch((cause: unknown) => {
    throw new MsaError(`ONNX Runtime cannot load the graph: ${cause}`, { cause });
  });
}

export async function onlyOutput(session: InferenceSession, inputs: InferenceSession.FeedsType): Promise<unknown> {
  return (await session.run(inputs))[session.outputNames[0]!]!.data;
}
