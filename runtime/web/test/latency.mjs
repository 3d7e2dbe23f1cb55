// Prints the median milliseconds for one reference utterance: node test/latency.mjs BUNDLE
import { inBrowser, median, start } from "./harness.mjs";

const site = await start({ timed: process.argv[2] });
const { results } = await inBrowser(await site.open(), "replayFeatures", "/timed", {}, 5).finally(site.stop);
console.log(median(results.map((result) => result.milliseconds)));
