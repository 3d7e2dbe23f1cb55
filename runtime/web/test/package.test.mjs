// Installs what `npm pack` makes into a copy of vite-app/, which has no configuration. MSA_WEB is its bundle.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { json, launch } from "./harness.mjs";

const app = mkdtempSync(join(tmpdir(), "msa-vite-"));
after(() => rmSync(app, { recursive: true }));
const run = (cwd, program, ...given) => execFileSync(program, given, { cwd, encoding: "utf8", stdio: "pipe" });

cpSync("test/vite-app", app, { recursive: true });
cpSync(process.env.MSA_WEB, join(app, "public/bundle"), { recursive: true });
run(".", "npm", "pack", "--pack-destination", app);
run(app, "npm", "install", "--no-audit", "--no-fund", `./${readdirSync(app).find((name) => name.endsWith(".tgz"))}`);

const vite = await import(pathToFileURL(join(app, "node_modules/vite/dist/node/index.js")));
const loopback = { host: "127.0.0.1", port: 0 };
const settings = { root: app, logLevel: "error", server: loopback, preview: loopback };
const browser = await launch();
after(() => browser.close());

async function scoresAsPython(server, hasThreads = false) {
  try {
    const page = await browser.newPage();
    await page.goto(server.resolvedUrls.local[0]);
    const shown = await page.locator("output:not(:empty)").textContent({ timeout: 120_000 });
    const expected = json(process.env.MSA_WEB, "reference.json").media.cases[1].score;
    assert.ok(Math.abs(Number(shown) - expected) < 0.1, `${shown}, where Python gives ${expected}`);
    assert.equal(page.workers().length > 0, hasThreads);
    await page.close();
  } finally {
    await server.close();
  }
}

test("its types need no other package", () => {
  run(app, resolve("node_modules/.bin/tsc"), ..."--noEmit --strict --module esnext --moduleResolution bundler --target es2022 main.ts".split(" "));
});

test("it works under vite dev", async () => scoresAsPython(await (await vite.createServer(settings)).listen()));

test("it works after vite build", async () => {
  await vite.build(settings);
  await scoresAsPython(await vite.preview(settings));
});

test("it uses threads where the page is cross-origin isolated", { skip: availableParallelism() < 2 }, async () => {
  const headers = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };
  await scoresAsPython(await vite.preview({ ...settings, preview: { ...loopback, headers } }), true);
  await scoresAsPython(await (await vite.createServer({ ...settings, server: { ...loopback, headers } })).listen(), true);
});
