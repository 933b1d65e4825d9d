import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { startDaemon } from '../../../http/daemon.ts';
import { Daemon, createPlaybookConfig, TOKEN } from '../../support/daemon.ts';

test('with a read-only database, a config is still checked and saved, and a rejected prompt is never stored', async () => {
  const daemon = new Daemon().configure(createPlaybookConfig({ main: [{ say: 'old' }] }));
  const { dataDir, configFile } = daemon;
  const { url, runtime, close } = await startDaemon({ dataDir, configFile, port: 0, token: TOKEN });
  onTestFinished(close);
  daemon.url = url;
  const { text, version } = await daemon.get('/api/config');
  const edited = text.replace('old', 'new');

  runtime.store.db.pragma('query_only = ON');
  const responses = [
    await daemon.request('PUT', '/api/config', { text: edited, version }),
    await daemon.post('/api/config/check', { text }),
    await daemon.post('/api/config/reload'),
    await daemon.post('/api/evolution/agents/main/versions', { prompt: 'Refused' }),
  ];
  expect(responses.map(({ status }) => status)).toEqual([200, 200, 200, 503]);
  expect(readFileSync(configFile, 'utf8')).toBe(edited);

  runtime.store.db.pragma('query_only = OFF');
  await expect.poll(() => runtime.store.writeError).toBeNull();
  expect((await daemon.get('/api/evolution/agents/main')).versions).toHaveLength(1);
});
