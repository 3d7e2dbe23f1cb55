// Headless Chromium on the built page, with bundles served beside it on the loopback address.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { serve } from "../serve.mjs";

export const json = (folder, name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

export function launch(args = []) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic", ...args] });
}

/** Each of `folders` is served at its name, and the page opens the one named "bundle". `microphone` is a WAV file to hear. */
export async function start(folders, microphone) {
  const { server, origin } = await serve({ ...folders, test: fileURLToPath(new URL(".", import.meta.url)) });
  const browser = await launch(microphone && ["--use-fake-device-for-media-stream", `--use-file-for-fake-audio-capture=${microphone}`]);
  return {
    origin,
    server,
    /** `prepare` gets the tab before it loads anything. */
    async open(prepare) {
      const page = await browser.newPage({ viewport: { width: 320, height: 568 } });
      page.setDefaultTimeout(60_000);
      await prepare?.(page);
      await page.goto(origin);
      return page;
    },
    async stop() {
      await browser.close();
      server.close();
    },
  };
}

/** Runs a function of in-browser.js in the page. */
export function inBrowser(page, name, ...given) {
  return page.evaluate(async ([name, given]) => (await import("/test/in-browser.js"))[name](...given), [name, given]);
}

export function drift(results) {
  const distances = results.map(({ found, expected }) => Math.abs(found - expected));
  return { mean: distances.reduce((sum, distance) => sum + distance) / distances.length, worst: Math.max(...distances) };
}

export const median = (values) => values.toSorted((first, second) => first - second)[values.length >> 1];
