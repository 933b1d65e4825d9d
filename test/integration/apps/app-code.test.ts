import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createPlaybookConfig, createToolStep, startDaemon, waitUntil } from '../../support/daemon.ts';
import { useNats } from '../../support/nats.ts';
import { requireProgram } from '../../support/programs.ts';
import { APP_SOURCE, createProject, createToolsSource } from './fixtures.ts';

const STEPS = {
  editor: [createToolStep('edit_file', { path: '{{message}}', old_text: 'Waits.', new_text: 'Edited.' })],
  writer: [createToolStep('write_file', { path: '{{message}}', content: '{}' })],
};

/** Starts a run, waits for its request for approval, and decides it. */
async function decideWrite(daemon, path, fields, decision) {
  const { run_id } = await daemon.startRun(path, fields);
  const { id, subject } = await waitUntil(async () => (await daemon.get('/api/approvals')).approvals[0]);
  expect(subject).toContain('which Troupe executes as part of its app');
  await daemon.post(`/api/approvals/${id}`, { decision });
  await daemon.waitForEnd(run_id);
}

test("a write to the app's code needs approval in every local mode, whatever the agent's permissions", async () => {
  const { appFile, directory } = createProject();
  symlinkSync('lib/tools.ts', join(directory, 'link.txt'));
  const agent = { approval: 'auto', permissions: { allow: ['edit_file', 'write_file'] } };
  const daemon = await startDaemon({
    ...createPlaybookConfig(STEPS, agent),
    app: appFile,
    workspace: directory,
  });
  const readTools = () => readFileSync(join(directory, 'lib/tools.ts'), 'utf8');

  await decideWrite(daemon, 'lib/tools.ts', { mode: 'process' }, 'deny');
  await decideWrite(daemon, 'link.txt', {}, 'deny');
  await decideWrite(daemon, 'lib/node_modules/zod/index.js', { agent: 'writer' }, 'deny');
  await daemon.waitForEnd((await daemon.startRun('lib/other.json', { agent: 'writer' })).run_id);
  expect(readTools()).toBe(createToolsSource());
  expect(['node_modules', 'other.json'].map((name) => existsSync(join(directory, 'lib', name)))).toEqual([
    false,
    true,
  ]);

  await decideWrite(daemon, 'lib/tools.ts', {}, 'approve');
  expect(readTools()).toContain('Edited.');
});

describe('on a node', () => {
  const { startFleet } = useNats();

  test("a write to the node's own app needs approval", async () => {
    const { appFile, directory } = createProject();
    const daemon = await startFleet(createPlaybookConfig(STEPS));
    await daemon.addNode('a', { config: { app: appFile, workspace: directory } });

    await decideWrite(daemon, 'lib/tools.ts', { mode: 'remote' }, 'deny');

    expect(readFileSync(join(directory, 'lib/tools.ts'), 'utf8')).toBe(createToolsSource());
  });
});

describe('in the sandbox', () => {
  requireProgram('bwrap');

  test("a command cannot change, replace or shadow the app's code", async () => {
    const { appFile, directory } = createProject();
    const command =
      'echo >>app.ts; mv lib old; rm -f lib/tools.ts; mkdir lib/node_modules; touch lib/notes.txt';
    const config = createPlaybookConfig(
      { main: [createToolStep('shell', { command })] },
      { approval: 'auto', sandbox: true },
    );
    const daemon = await startDaemon({ ...config, app: appFile, workspace: directory });

    await daemon.waitForEnd((await daemon.startRun('Go')).run_id);

    expect(readFileSync(appFile, 'utf8')).toBe(APP_SOURCE);
    expect(
      ['tools.ts', 'node_modules', 'notes.txt'].map((name) => existsSync(join(directory, 'lib', name))),
    ).toEqual([true, false, true]);
  });
});
