/** ONNX Runtime's WebAssembly, and sessions on it. */

import { env, InferenceSession } from "onnxruntime-web/wasm";
import { type Bytes, download } from "./download.js";
import { MsaError } from "./errors.js";
import type { OpenOptions } from "./options.js";

let started: Promise<void> | undefined;

/** We fetch the file ourselves, because ONNX Runtime reports no progress and never tries twice. */
async function start({ onProgress, threads = 1 }: OpenOptions): Promise<void> {
  // Bundlers find the file by this very expression.
  const url = new URL("./ort-wasm-simd-threaded.wasm", import.meta.url);
  const binary = await download(url.href, "ONNX Runtime", onProgress);
  if (!binary || !WebAssembly.validate(binary)) throw new MsaError(`${url} is missing or damaged. Serve it beside the module.`);
  env.wasm.wasmBinary = binary;
  env.wasm.numThreads = threads;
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
