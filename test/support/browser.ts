import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { requireProgram } from './programs.ts';

const CHROMIUM_FLAGS = ['--disable-gpu', '--disable-quic', '--disable-background-networking'];

/**
 * Starts one Chromium for a test file; call it once, at the top level. Returns `open(daemon, '#/jobs')`,
 * which resolves to a Playwright page that is signed in to `daemon`. An uncaught error in the page, or a
 * request to another origin, fails the test.
 */
export function useBrowser() {
  const executablePath = requireProgram('chromium');
  let browser;
  beforeAll(async () => {
    if (executablePath) browser = await chromium.launch({ executablePath, args: CHROMIUM_FLAGS });
  });
  afterAll(() => browser?.close());

  /** The remaining `options`, such as `viewport` and `colorScheme`, go to Playwright's `newContext`. */
  return async function open(daemon, hash = '', { signIn = true, token = undefined, ...options } = {}) {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(20_000);
    const page = await context.newPage();
    const { url } = daemon;
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.stack ?? error.message));
    page.on('request', (request) => {
      if (new URL(request.url()).origin !== url) errors.push(`Request to another origin: ${request.url()}`);
    });
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });

    const link = signIn && (await daemon.post('/api/console/links', {}, { token }));
    await page.goto((link ? link.body.url : `${url}/`) + hash);
    return page;
  };
}

/** Waits until a locator's text contains a string, or matches a pattern. */
export const expectText = (locator, text) =>
  expect.poll(async () => (await locator.allInnerTexts()).join('\n')).toMatch(text);

/** Fails on any serious or critical axe violation in the current page. */
export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"] })');
  const serious = violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`));
  expect(serious).toEqual([]);
}
