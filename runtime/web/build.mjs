// Builds dist/: the module, the page with its worker, and ONNX Runtime's WebAssembly.
import { copyFile, rm } from "node:fs/promises";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });

const common = { bundle: true, minify: true, format: "esm", outdir: "dist", entryNames: "[name]" };
await build({ ...common, entryPoints: ["src/predictor.ts", "src/page/worker.ts"], splitting: true, chunkNames: "predictor.[hash]" });
await build({ ...common, entryPoints: ["src/page/page.ts", "src/page/page.css", "src/page/index.html"], loader: { ".html": "copy" } });

// From our own origin, so that the page asks no one else for anything.
for (const file of ["ort-wasm-simd-threaded.wasm", "ort-wasm-simd-threaded.mjs"]) {
  await copyFile(`node_modules/onnxruntime-web/dist/${file}`, `dist/${file}`);
}
