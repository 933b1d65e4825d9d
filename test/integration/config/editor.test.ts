import {
  appendFileSync,
  chmodSync,
  lstatSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon, runTroupe } from '../../support/daemon.ts';

const createConfigText = (word) =>
  `# Mine\n[agents.main]\nmodel = "playbook/say"\n\n[[playbooks.say.steps]]\nsay = "${word}"\n`;

async function startWith(source) {
  const daemon = new Daemon();
  writeFileSync(daemon.configFile, source);
  await daemon.start();
  return {
    daemon,
    readConfig: () => readFileSync(daemon.configFile, 'utf8'),
    fetchResponse: async () => (await daemon.post('/webhook', { message: 'hi' })).body.response,
    async save(text, version?) {
      version ??= (await daemon.get('/api/config')).version;
      return daemon.request('PUT', '/api/config', { text, version });
    },
  };
}

test("a save applies at once, and keeps the file's link, mode, byte order mark and line endings", async () => {
  const toWindowsText = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  const { daemon, readConfig, fetchResponse, save } = await startWith(toWindowsText(createConfigText('one')));
  const real = join(daemon.root, 'real.toml');
  renameSync(daemon.configFile, real);
  symlinkSync('real.toml', daemon.configFile);
  chmodSync(real, 0o640);
  expect(await daemon.get('/api/config')).toMatchObject({
    text: createConfigText('one'),
    applied: true,
    problems: [],
  });

  const { body } = await save(createConfigText('two'));
  expect(body).toEqual(await daemon.get('/api/config'));
  expect(readConfig()).toBe(toWindowsText(createConfigText('two')));
  expect([lstatSync(daemon.configFile).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o640]);
  expect(await fetchResponse()).toBe('two');
});

test('an invalid config is rejected with its line number, and changes neither the file nor the settings', async () => {
  const { daemon, readConfig, fetchResponse, save } = await startWith(createConfigText('one'));
  for (const [text, line, cause] of [
    [createConfigText('two').replace('model', 'modle'), 3, 'modle'],
    [`${createConfigText('two')}oops\n`, 7, 'not valid TOML'],
    [`\nworkspace = "troupe.toml/inside"\n${createConfigText('two')}`, 2, 'cannot be created'],
  ]) {
    const { status, body } = await save(text);
    expect(status).toBe(400);
    expect(body.problems).toContainEqual({ line, message: expect.stringContaining(cause) });
  }
  expect((await daemon.post('/api/config/check', { text: '# \ud800' })).status).toBe(400);
  expect([readConfig(), await fetchResponse()]).toEqual([createConfigText('one'), 'one']);
});

test('only the first of concurrent saves with the same version succeeds', async () => {
  const { daemon, readConfig, fetchResponse, save } = await startWith(createConfigText('one'));
  const { version } = await daemon.get('/api/config');
  const words = ['a', 'b', 'c'];
  const statuses = (await Promise.all(words.map((word) => save(createConfigText(word), version)))).map(
    ({ status }) => status,
  );
  expect(statuses.toSorted()).toEqual([200, 409, 409]);
  const winner = words[statuses.indexOf(200)];
  expect([readConfig(), await fetchResponse()]).toEqual([createConfigText(winner), winner]);

  const view = await daemon.get('/api/config');
  appendFileSync(daemon.configFile, '# by hand\n');
  expect((await save(createConfigText('late'), view.version)).status).toBe(409);
  expect(readConfig()).toContain('# by hand');
});

test('an externally edited file is checked and reloaded through the CLI', async () => {
  const { daemon, fetchResponse } = await startWith(createConfigText('one'));
  const check = () => runTroupe(['config', 'check', daemon.configFile, '--data-dir', daemon.dataDir]);
  writeFileSync(daemon.configFile, `${createConfigText('two')}nonsense = 1\n`);
  for (const refused of [await check(), await daemon.runCli('config', 'reload')])
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('troupe.toml:7:') });

  writeFileSync(daemon.configFile, `${createConfigText('two')}[nats]\nfleet = "blue"\n`);
  expect(await check()).toMatchObject({ code: 0, stdout: expect.stringContaining('is valid') });
  expect([(await daemon.get('/api/config')).applied, await fetchResponse()]).toEqual([false, 'one']);
  expect((await daemon.runCli('config', 'reload')).stdout).toContain('need a restart: nats.fleet.');
  expect(await fetchResponse()).toBe('two');
});

test('a missing file is not reloaded as an empty one, and a save creates it', async () => {
  const { daemon, readConfig, fetchResponse, save } = await startWith(createConfigText('one'));
  rmSync(daemon.configFile);
  expect(await daemon.get('/api/config')).toMatchObject({ exists: false, text: '' });
  expect((await daemon.post('/api/config/reload')).body.error).toContain('no such file');
  expect(await fetchResponse()).toBe('one');
  expect((await save(createConfigText('two'))).body.exists).toBe(true);
  expect([readConfig(), await fetchResponse()]).toEqual([createConfigText('two'), 'two']);
});
