// Steps that the page's tests share.
import assert from "node:assert/strict";

export const upload = (name, content) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });
export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).waitFor();
export const numberIn = (text) => Number(text.replace("−", "-"));

export async function showsOnScreen(page, selector, text) {
  await shows(page, selector, text);
  const { y, height } = await page.locator(selector).boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `"${text}" is off screen, at ${y}`);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
}

/** Keeps in window.posted each message that the page gives a worker. */
export const watchWorkers = (page) =>
  page.addInitScript(() => {
    const post = Worker.prototype.postMessage;
    window.posted = [];
    Worker.prototype.postMessage = function (message) {
      window.posted.push(message);
      post.call(this, message);
    };
  });
