import { readdirSync, readlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { isRunning } from '../../support/model-daemon.ts';
import { defineUnresponsiveToolTests } from './unresponsive-tool.ts';
import { defineKillTests } from './scenarios.ts';

describe.each(['task', 'process'])('cancellation in %s mode', (mode) => {
  defineKillTests(mode);
  defineUnresponsiveToolTests(mode);
});

test('a worker that hangs during a tool call is killed within the timeout, and other jobs are unaffected', async () => {
  const steps = {
    main: [createToolStep('read_file', { path: 'endless', offset: 2 })],
    other: [{ say: 'fine' }],
  };
  const daemon = await startDaemon({
    ...createPlaybookConfig(steps, { mode: 'process' }),
    limits: { max_workers: 1 },
  });
  const file = join(daemon.workspace, 'endless');
  writeFileSync(file, '');
  truncateSync(file, 2 ** 40);
  const { work_id } = await daemon.startRun('go');
  const { pid } = await daemon.waitForRow({ id: work_id, step: 'acting' });
  const listOpenFiles = () =>
    readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
  await expect.poll(listOpenFiles).toContainEqual(expect.stringMatching(/endless$/));
  process.kill(pid, 'SIGSTOP');
  const other = daemon.post('/webhook', { message: 'hi', agent: 'other' });

  const { targets } = (await daemon.post(`/api/runtime/tasks/${work_id}/kill`)).body;

  expect(targets.map(({ kind, outcome }) => `${kind} ${outcome}`)).toEqual([
    'sub_agent killed',
    'tool_call killed',
  ]);
  expect(isRunning(pid)).toBe(false);
  expect((await other).body.response).toBe('fine');
});
