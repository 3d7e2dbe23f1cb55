// Headless Chromium on the built page, with bundles served beside it on the loopback address.
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";
import { chromium } from "playwright-core";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };

/** Bundle number N is at /N/. */
export async function start(bundles) {
  const server = createServer(async (request, response) => {
    const name = basename(request.url) || "index.html";
    const content = await readFile(join(bundles[request.url.split("/").at(-2)] ?? "dist", name)).catch(() => null);
    response.writeHead(content ? 200 : 404, { "Content-Type": TYPES[extname(name)] ?? "application/octet-stream" });
    response.end(content);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const origin = `http://127.0.0.1:${server.address().port}`;
  return {
    origin,
    async open() {
      const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
      await page.goto(origin);
      return page;
    },
    async stop() {
      await browser.close();
      server.close();
    },
  };
}

/** Scores a bundle's reference vectors in the page, giving each one's drift, time, and whether its tokens are right. */
export function replay(page, url, precision, rounds = 1) {
  return page.evaluate(async ([url, precision, rounds]) => {
    const { Predictor } = await import("/predictor.js");
    const [predictor, reference] = [await Predictor.open(url, precision), await (await fetch(`${url}/reference.json`)).json()];
    const required = predictor.modalities.filter((name) => !predictor.manifest.inputs.features[name].optional);
    const results = [];
    for (const vector of Array(rounds).fill(reference.cases).flat()) {
      const started = performance.now();
      const score = await predictor.score({ ...vector, without: required.filter((name) => !vector[name]) });
      const milliseconds = performance.now() - started;
      const tokensAgree = String(predictor.tokenize(vector.words).ids) === String(vector.input_ids);
      results.push({ words: vector.words, drift: Math.abs(score - vector.score), milliseconds, tokensAgree });
    }
    await predictor.close();
    return { results, tolerance: reference.tolerance[predictor.precision] };
  }, [url, precision, rounds]);
}
