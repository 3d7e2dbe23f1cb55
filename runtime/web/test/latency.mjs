// Prints the median milliseconds for one reference utterance: node test/latency.mjs BUNDLE [THREADS]
import { inBrowser, median, start } from "./harness.mjs";

const site = await start({ timed: process.argv[2] });
const options = process.argv[3] ? { threads: Number(process.argv[3]) } : {};
const { results } = await inBrowser(await site.open(), "replayFeatures", "/timed", options, 5).finally(site.stop);
console.log(median(results.map((result) => result.milliseconds)));
