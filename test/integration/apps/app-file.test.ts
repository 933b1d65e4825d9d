import { once } from 'node:events';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { loadConfigFile } from '../../../cli/config-file.ts';
import { Daemon, runTroupe, startDaemon, waitUntil } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { createProject, createToolsSource, inspectToolContext } from './fixtures.ts';

test("the config's app supplies agents and tools to the daemon and to the config editor", async () => {
  const { appFile } = createProject();
  const daemon = await startDaemon({
    app: appFile,
    agents: { own: { model: 'playbook/inspector', tools: ['inspect'] } },
  });
  expect(await inspectToolContext(daemon, { agent: 'own' })).toEqual({
    version: 1,
    pid: daemon.process.pid,
    tagCount: 2,
    metadata: {},
    workspace: daemon.workspace,
  });

  const { text, version, applied } = await daemon.get('/api/config');
  const save = (edited) => daemon.request('PUT', '/api/config', { text: edited, version });
  expect(applied).toBe(true);
  expect((await save(`${text}\n[agents.waiter]\nmodel = "playbook/echo"`)).body.error).toContain(
    `agents.waiter is also defined in ${appFile}`,
  );
  expect((await save(text.replace('app.ts', 'missing.ts'))).body.error).toContain('app names no file');
  expect((await save(text.replace('app.ts', 'lib/tools.ts'))).body.needs_restart).toEqual(['app']);
  expect((await inspectToolContext(daemon)).version).toBe(1);
});

describe('an invalid app is refused with its cause', () => {
  const tool = (fields) => `{ name: 'add', description: '', input: z.object({}), run() {}, ${fields} }`;
  test.each([
    ['const a: number = ;', /SyntaxError.*\n.*bad\.ts:2/],
    ['enum Color { Red }', /enum is not supported/],
    ['throw new RangeError("no database");', /RangeError: no database\n.*bad\.ts:2:7/],
    ['import "./missing.ts";', /Cannot find module .*missing\.ts/],
    ['import "not-installed";', /Cannot find package 'not-installed'/],
    ['export const app = {};', /default export must be the result of defineApp/],
    ['export default { agent: {} };', /agent is not a known key/],
    [
      'export default { agents: { a: { model: "playbook/echo", promt: "" } } };',
      /agents\.a\.promt is not a known key/,
    ],
    ['export default { agents: { a: { model: "nobody/x" } } };', /bad\.ts: agents\.a\.model cannot be used/],
    ['export default { workflows: { order: {} } };', /workflows\.order must be defineWorkflow/],
    [`export default { tools: [${tool('name: "shell"')}] };`, /the name of a built-in tool/],
    [`export default { tools: [${tool('')}, ${tool('')}] };`, /the name of an earlier tool/],
    [
      `export default { tools: [${tool('input: z.object({ at: z.date() })')}] };`,
      /Date cannot be represented/,
    ],
  ])('%s', async (source, cause) => {
    const { directory, writeFile } = createProject();
    const appFile = writeFile('bad.ts', `import { z } from 'zod';\n${source}`);
    const args = ['--data-dir', join(directory, 'data'), '--app', appFile];

    const { code, stderr } = await runTroupe(['config', 'check', writeFile('troupe.toml', ''), ...args]);

    expect(stderr).toMatch(cause);
    expect(code).toBe(1);
  });

  test('also as an object', async () => {
    const tools = [{ name: 'add', description: '', input: z.object({}) }];

    await expect(loadConfigFile(createProject().directory, undefined, { tools })).rejects.toThrow(
      /options\.app: tools.*run/,
    );
  });
});

test('config check accepts an app with a BOM and CRLF, and no config file', async () => {
  const { directory, writeFile } = createProject();
  const source = "\uFEFFexport default {\r\n  agents: { writer: { model: 'playbook/echo' } },\r\n};\r\n";
  const args = ['--data-dir', join(directory, 'data'), '--app', writeFile('alone.ts', source)];

  expect((await runTroupe(['config', 'check', ...args])).stdout).toMatch(/alone\.ts is valid.*writer/);
});

test('a daemon whose app fails to import exits, and its runs resume with the next one', async () => {
  const { appFile, writeFile } = createProject();
  const daemon = await new Daemon().configure({}).start('--app', appFile);
  const { run_id } = await daemon.startRun('Go', { agent: 'waiter' });
  await waitUntil(() => existsSync(join(daemon.workspace, 'started')));
  await daemon.stop('SIGKILL');

  writeFile('lib/tools.ts', 'setInterval(() => {}, 1000); export const tools = undefined.tools;');
  await expect(daemon.start('--app', appFile)).rejects.toThrow(/TypeError.*\n.*lib\/tools\.ts:1/);
  writeFile('lib/tools.ts', createToolsSource());
  await daemon.start('--app', appFile);

  expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded', attempt: 2 });
});

test('--watch restarts on the same port when an imported module changes, and waits out an error', async () => {
  const { appFile, writeFile, directory } = createProject();
  const daemon = await new Daemon().configure({}).start('--app', appFile, '--watch');
  const waitForStart = (count) => waitUntil(() => daemon.output.split('Start a job').length > count);

  renameSync(writeFile('lib/tools.tmp', createToolsSource(2)), join(directory, 'lib/tools.ts'));
  await waitForStart(2);
  expect(await inspectToolContext(daemon)).toMatchObject({ version: 2, pid: daemon.process.pid });

  writeFile('lib/tools.ts', 'export * from "./moved.ts";');
  await waitUntil(() => daemon.output.includes('Waiting for a change'));
  writeFile('lib/moved.ts', createToolsSource(3));
  await waitForStart(3);
  expect((await inspectToolContext(daemon)).version).toBe(3);

  daemon.process.kill('SIGTERM');
  expect(await once(daemon.process, 'exit')).toEqual([0, null]);
});

describe('in remote mode', () => {
  const { startFleet } = useNats();

  test('a node with the app runs its tools, redacts their results and aborts them on a kill', async () => {
    const daemon = await startFleet({ app: createProject().appFile });
    const providers = { own: { kind: 'openai', base_url: daemon.url, api_key_env: 'NODE_KEY' } };
    const config = { app: createProject().appFile, providers };
    const node = await daemon.addNode('a', {
      config,
      labels: { app: 'yes' },
      env: { NODE_KEY: 'node-secret-value' },
    });
    await daemon.addNode('b', { labels: { app: 'no' } });
    const remote = { mode: 'remote', labels: { app: 'yes' } };

    const context = await inspectToolContext(daemon, { ...remote, user: 'ada', metadata: { plan: 'pro' } });
    expect(context).toMatchObject({
      pid: node.process.pid,
      tagCount: 2,
      user: 'ada',
      metadata: { plan: 'pro' },
    });
    expect(context.workspace).toContain(node.dataDir);
    expect(context.key).toMatch(/redacted/i);
    expect((await inspectToolContext(daemon, { ...remote, labels: { app: 'no' } })).pid).toBe(
      daemon.process.pid,
    );

    const { run_id } = await daemon.startRun('Go', { ...remote, agent: 'waiter', user: 'ada' });
    await waitUntil(() => existsSync(join(context.workspace, 'started')));
    expect((await daemon.post(`/api/runtime/tasks/${run_id}/kill?cascade=true`)).status).toBe(200);
    expect((await daemon.waitForEnd(run_id)).state).toBe('cancelled');
    expect(readFileSync(join(context.workspace, 'aborted'), 'utf8')).toBe('');
  });
});
