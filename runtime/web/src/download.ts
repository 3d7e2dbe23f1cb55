/** Reading large files, with progress. */

import { MsaError } from "./errors.js";

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Progress {
  file: string;
  /** Bytes of this file. The total is undefined where the server does not give it. */
  loaded: number;
  total: number | undefined;
}

export type OnProgress = (progress: Progress) => void;

/** Undefined if the server has no such file. */
export async function download(url: string, file: string, onProgress?: OnProgress): Promise<Bytes | undefined> {
  const failed = (cause: unknown) => new MsaError(`${file} could not be fetched (${cause}). Try again.`, { cause });
  const response = await fetch(url).catch((cause) => Promise.reject(failed(cause)));
  if (response.status >= 500) throw failed(`status ${response.status}`);
  if (!response.ok || !response.body) return undefined;
  const total = response.headers.has("Content-Encoding") ? 0 : Number(response.headers.get("Content-Length"));
  const content = await readAll(response.body, file, total || undefined, onProgress).catch((cause) => Promise.reject(failed(cause)));
  // The server of a single-page app answers every unknown path with its page.
  const isPage = response.headers.get("Content-Type")?.startsWith("text/html") && content[0] === "<".charCodeAt(0);
  return isPage ? undefined : content;
}

/** Into one buffer as it comes: joining the chunks afterwards would hold the recogniser's weights twice. */
export async function readAll(stream: ReadableStream<Uint8Array>, file: string, total?: number, onProgress?: OnProgress): Promise<Bytes> {
  const reader = stream.getReader();
  let content = new Uint8Array(total ?? 0);
  let loaded = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    if (loaded + chunk.value.length > content.length) {
      const larger = new Uint8Array(2 * (loaded + chunk.value.length));
      larger.set(content);
      content = larger;
    }
    content.set(chunk.value, loaded);
    loaded += chunk.value.length;
    onProgress?.({ file, loaded, total });
  }
  return content.subarray(0, loaded);
}
