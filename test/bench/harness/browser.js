import { chromium } from 'playwright-core';
import { findProgram } from './peers.js';

const TIMEOUT_MS = 60_000;

/** A page of a new Chromium, with no GPU, that is signed in to the daemon's console. */
export async function openConsole(context, daemon) {
  const browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic'],
    // The context closes the browser, and must outlive it to stop the daemon.
    handleSIGINT: false,
    handleSIGTERM: false,
  });
  context.defer(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const link = await daemon.post('/api/console/links');
  await Promise.all([page.waitForEvent('websocket'), page.goto(link.url)]).catch((cause) => {
    throw new Error('The console did not open its feed. Is it built?', { cause });
  });
  return page;
}

/** Starts polling for `selector` with `text`. Returns a function that resolves with its first paint time. */
export async function watchForPaint(page, selector, text = '') {
  await page.evaluate(
    ([selector, text, deadline]) => {
      window.shownAt = new Promise((resolve, reject) => {
        const poll = () => {
          if (document.querySelector(selector)?.textContent.includes(text))
            setTimeout(() => resolve(Date.now()));
          else if (Date.now() > deadline)
            reject(new Error(`${location.hash} never showed ${selector} ${text}`));
          else requestAnimationFrame(poll);
        };
        requestAnimationFrame(poll);
      });
    },
    [selector, text, Date.now() + TIMEOUT_MS],
  );
  return () => page.evaluate(() => window.shownAt);
}

/** Milliseconds from the start of `act` until `selector` with `text` is painted. */
export async function measureTimeToPaint(page, selector, text, act) {
  const shownAt = await watchForPaint(page, selector, text);
  const start = Date.now();
  await act();
  return (await shownAt()) - start;
}
