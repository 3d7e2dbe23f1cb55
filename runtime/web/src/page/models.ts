/** The page's side of a worker: a call posts a message, and its promise waits for the answer. */

import type { BundleSource, Progress } from "../predictor.js";
import type { Jobs } from "./worker.js";

export interface Request {
  id: number;
  job: keyof Jobs;
  given: unknown[];
}

export type Reply = { id: number; value: unknown } | { id: number; error: string } | { progress: Progress };

/** A bundle, the worker that holds its predictor, and what that predictor can do. */
export type OpenBundle = { source: BundleSource; worker: ModelWorker } & Awaited<ReturnType<Jobs["open"]>>;

export class ModelWorker {
  private readonly worker = new Worker("worker.js", { type: "module" });
  private readonly waiting = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
  private lastId = 0;
  private ended: Error | undefined;

  constructor(onProgress: (progress: Progress) => void) {
    this.worker.onmessage = ({ data }: MessageEvent<Reply>) => {
      if ("progress" in data) return onProgress(data.progress);
      if ("error" in data) this.waiting.get(data.id)?.reject(new Error(data.error));
      else this.waiting.get(data.id)?.resolve(data.value as never);
      this.waiting.delete(data.id);
    };
    this.worker.onerror = () => this.close("The page's worker could not run. Try again.");
  }

  call<Job extends keyof Jobs>(job: Job, ...given: Parameters<Jobs[Job]>): Promise<Awaited<ReturnType<Jobs[Job]>>> {
    return new Promise((resolve, reject) => {
      if (this.ended) return reject(this.ended);
      this.waiting.set(++this.lastId, { resolve, reject });
      this.worker.postMessage({ id: this.lastId, job, given } satisfies Request);
    });
  }

  /** Ending the worker is the only way to give WebAssembly's memory back. */
  close(reason = "The bundle was closed."): void {
    this.worker.terminate();
    this.ended = new Error(reason);
    for (const { reject } of this.waiting.values()) reject(this.ended);
    this.waiting.clear();
  }
}
