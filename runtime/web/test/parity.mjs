// Prints how far Chromium's scores lie from Python's on a bundle's reference sound and faces: node test/parity.mjs WEB_BUNDLE
import { drift, inBrowser, start } from "./harness.mjs";

const site = await start({ compared: process.argv[2] });
const { results, transcripts, tolerance } = await inBrowser(await site.open(), "replayMedia", "/compared").finally(site.stop);
const { mean, worst } = drift(results);
const misheard = transcripts.filter(({ found, expected }) => String(found) !== String(expected));
console.log(`${results.length} cases: mean ${mean.toFixed(4)}, worst ${worst.toFixed(4)}`);
if (transcripts.length) console.log(`${transcripts.length - misheard.length} of ${transcripts.length} transcripts are Python's`);
process.exitCode = mean <= tolerance.mean && worst <= tolerance.worst && !misheard.length ? 0 : 1;
