import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { requireSubstring, startEvolutionRig } from '../evolution/fixtures.ts';
import { callJsonTool } from '../memory/fixtures.ts';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

const CONFIG = createPlaybookConfig({ main: [{ say: 'Done.' }] });

/** Each creates a resource, and returns how to update and read it. */
const RESOURCES = {
  async memory() {
    const daemon = await startDaemon(CONFIG);
    await callJsonTool(daemon, 'memory_store', { content: 'first' });
    const read = async () => (await daemon.get('/api/memory')).memories[0];
    const path = `/api/memory/${(await read()).id}`;
    return { daemon, path, read, method: 'PATCH', toBody: (content) => ({ content }) };
  },
  async schedule() {
    const daemon = await startDaemon(CONFIG);
    const toBody = (message) => ({ name: 'report', cron: '@daily', message });
    await daemon.post('/api/schedules', toBody('first'));
    const path = '/api/schedules/report';
    return { daemon, path, read: () => daemon.get(path), method: 'PUT', toBody };
  },
  async case() {
    const { daemon, saveCase } = await startEvolutionRig();
    const path = `/api/evolution/cases/${(await saveCase('Hello', requireSubstring('first'))).id}`;
    const toBody = (text) => ({ expectations: requireSubstring(text) });
    return { daemon, path, read: () => daemon.get(path), method: 'PUT', toBody };
  },
};

test.each(Object.keys(RESOURCES))(
  'of the changes to one version of a %s, one succeeds; a change without a version always does',
  async (kind) => {
    const { daemon, path, read, method, toBody } = await RESOURCES[kind]();
    const { version } = await read();
    const responses = await Promise.all(
      Array.from({ length: 20 }, (_, index) =>
        daemon.request(method, path, { ...toBody(`edit ${index}`), version }),
      ),
    );
    expect(responses.map(({ status }) => status).sort()).toEqual([200, ...Array(19).fill(409)]);
    expect(await read()).toMatchObject(responses.find(({ status }) => status === 200).body);
    expect(await daemon.request('DELETE', `${path}?version=${version}`)).toMatchObject({
      status: 409,
      body: { error: expect.stringContaining('has changed since it was read') },
    });

    const unconditional = await daemon.request(method, path, toBody('last'));
    expect(unconditional.status).toBe(200);
    await daemon.crashAndRestart();
    expect((await daemon.request('DELETE', `${path}?version=${unconditional.body.version}`)).status).toBe(
      200,
    );
  },
);

test('a reload that names a version does not apply a later edit of the file', async () => {
  const daemon = await startDaemon(CONFIG);
  const { version } = await daemon.get('/api/config');
  appendFileSync(daemon.configFile, '\n[limits]\nbudget_usd = 999\n');
  expect((await daemon.post(`/api/config/reload?version=${version}`)).status).toBe(409);
  expect((await daemon.get('/api/config')).applied).toBe(false);
});
