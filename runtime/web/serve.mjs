// Serves the page to this machine alone: node serve.mjs [BUNDLE]. The page opens that bundle at once. PORT chooses the port.
import { once } from "node:events";
import { createReadStream, realpathSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";

const DIST = fileURLToPath(new URL("dist", import.meta.url));
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };
const HEADERS = {
  // A worker takes its policy from its own response, and not from the page.
  "Content-Security-Policy": "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src data:; form-action 'none'",
  // These two let WebAssembly have threads.
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cache-Control": "no-store",
};

/** `folders` gives the name at which each is served. The one named "bundle" is opened by the page. */
export async function serve(folders, port = 0) {
  const places = new Map([["", DIST], ...Object.entries(folders)]);
  const server = createServer((request, response) => answer(places, request, response).catch(() => response.destroy()));
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

async function answer(places, request, response) {
  // Another site can point its own name at this machine, and must not get the bundle by that.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(request.headers.host)) return response.writeHead(403).end();
  const [, folder = "", name] = /^(?:\/(\w+))?\/(\w[\w.-]*|)(?:\?|$)/.exec(request.url) ?? [];
  const path = name !== undefined && places.has(folder) ? join(places.get(folder), name || "index.html") : "";
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile()) return response.writeHead(404).end();
  const headers = { ...HEADERS, "Content-Type": TYPES[extname(path)] ?? "application/octet-stream" };
  if (path === join(DIST, "index.html") && places.has("bundle")) {
    const page = await readFile(path, "utf8");
    return response.writeHead(200, headers).end(page.replace('name="bundle" content=""', 'name="bundle" content="bundle"'));
  }
  await pipeline(createReadStream(path), response.writeHead(200, { ...headers, "Content-Length": found.size }));
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const folders = process.argv[2] ? { bundle: process.argv[2] } : {};
  const { origin } = await serve(folders, Number(process.env.PORT || 8000)).catch((error) => {
    if (error.code !== "EADDRINUSE") throw error;
    return serve(folders); // on any port that is free
  });
  console.log(`Open ${origin}/ (Ctrl+C stops)`);
}
