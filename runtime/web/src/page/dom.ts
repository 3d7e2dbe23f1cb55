/** Whatever comes from the user or from a file is shown through textContent, never as markup. */

import type { Progress } from "../predictor.js";

export const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;

export function say(id: string, text: string): void {
  element(id).textContent = text;
}

/** For the answer to a click or a choice, which may lie past the edge of a small screen. */
export function complain(id: string, error: unknown): void {
  say(id, error instanceof Error ? error.message : String(error));
  element(id).scrollIntoView({ block: "nearest" });
}

/** With no `done` and `total`, the bar only says that something is going on. With no label, it is hidden. */
export function showProgress(id: string, label?: string, done?: number, total?: number): void {
  const holder = element(id);
  holder.hidden = !label;
  holder.querySelector("span")!.textContent = label ?? "";
  const bar = holder.querySelector("progress")!;
  if (done !== undefined && total) bar.value = done / total;
  else bar.removeAttribute("value");
}

export function showLoading(id: string, { file, loaded, total }: Progress): void {
  const megabytes = (bytes: number) => (bytes / 1e6).toFixed(1);
  if (loaded === total) showProgress(id, `Preparing ${file}…`);
  else showProgress(id, `Loading ${file}: ${megabytes(loaded)}${total ? ` of ${megabytes(total)}` : ""} MB`, loaded, total);
}

export function onFiles(id: string, handle: (files: File[]) => void, onNone?: () => void): void {
  const input = element<HTMLInputElement>(id);
  input.addEventListener("change", () => {
    const files = [...input.files!];
    input.value = ""; // or choosing the same file again would do nothing
    if (files.length) handle(files);
    else onNone?.();
  });
  // Browsers report a folder with no files as a choice that was cancelled.
  input.addEventListener("cancel", () => onNone?.());
}
