// Prints how long 5 s of sound take: node test/sound-latency.mjs WEB_BUNDLE [THREADS]
import { inBrowser, median, start } from "./harness.mjs";

const site = await start({ timed: process.argv[2] });
const times = await inBrowser(await site.open(), "timeSound", "/timed", { threads: Number(process.argv[3] ?? 1) }, 6).finally(site.stop);
for (const [way, [first, ...later]] of Object.entries(times)) {
  console.log(`5 s of sound ${way}: ${median(later).toFixed(0)} ms (median of ${later.length}), and ${first.toFixed(0)} ms the first time`);
}
