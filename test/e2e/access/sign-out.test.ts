import { once } from 'node:events';
import { expect, test } from 'vitest';
import { expectText, useBrowser } from '../../support/browser.ts';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const openPage = useBrowser();

const createLink = async (daemon) => (await daemon.post('/api/console/links')).body.url;

/** Signs in, and returns the request options that carry the cookie. */
async function signIn(daemon) {
  const { headers } = await fetch(await createLink(daemon), { redirect: 'manual' });
  return { token: null, headers: { cookie: headers.get('set-cookie').split(';')[0] } };
}

test('signing out permanently invalidates the sockets, requests and cookie of that sign-in only', async () => {
  const daemon = await startDaemon(createPlaybookConfig({ main: [{ wait_seconds: 600 }] }));
  const [signedOut, signedIn] = await Promise.all([signIn(daemon), signIn(daemon)]);
  const sockets = await Promise.all(
    ['/api/feed', '/api/inspect'].map((path) => daemon.openSocket(path, signedOut.headers)),
  );
  const closed = Promise.all(sockets.map((socket) => once(socket, 'close')));
  const otherSocket = await daemon.openSocket('/api/feed', signedIn.headers);
  const waiting = daemon.post('/webhook', { message: 'x' }, signedOut);
  const { id } = await daemon.waitForRow({ state: 'running' });

  expect((await daemon.post('/api/console/signout', {}, signedOut)).status).toBe(200);
  await closed;
  expect((await waiting).body.error).toContain('has signed out');
  expect((await daemon.get(`/api/jobs/${id}`)).status).toBe('running');
  expect(otherSocket.readyState).toBe(otherSocket.OPEN);

  await daemon.crashAndRestart();
  const getStatus = async (options) => (await daemon.request('GET', '/api/me', undefined, options)).status;
  expect([await getStatus(signedOut), await getStatus(signedIn)]).toEqual([401, 200]);
});

test('signing out in one tab signs out the others, also one that was opened under an earlier link', async () => {
  const daemon = await startDaemon();
  const first = await openPage(daemon);
  await expectText(first.getByRole('navigation'), 'Live');
  const [second, third] = [await first.context().newPage(), await first.context().newPage()];
  await second.goto(await createLink(daemon));
  await third.goto(daemon.url);
  for (const page of [first, second, third]) await expectText(page.getByRole('navigation'), 'Live');

  await second.getByRole('button', { name: 'Sign out' }).click();
  for (const page of [first, second, third]) await expectText(page.getByRole('main'), 'Sign in to Troupe');
});
