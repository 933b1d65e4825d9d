import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createClient } from '../../../dist/http/client.js';
import { startDaemon as embed } from '../../../dist/http/daemon.js';
import { createToolStep, Daemon, createPlaybookConfig } from '../../support/daemon.ts';
import { createLatch } from '../../support/model-daemon.ts';

/** Kills a tool that ignores its signal. `startFleet` starts a one-slot node, and returns its NATS URL. */
export function defineUnresponsiveToolTests(mode, startFleet = async () => undefined) {
  test.for(['rejects', 'answers'])(
    'a tool that ignores its abort signal is reported as a survivor, holds no permit, and %s late with no effect',
    async (behavior) => {
      const [started, released] = [createLatch(), createLatch()];
      const run = async () => {
        started.open();
        await released.opened;
        if (behavior === 'rejects') throw new Error('too late');
        return 'too late';
      };
      const unresponsiveTool = {
        name: 'unresponsive',
        description: 'Ignores its signal.',
        input: z.object({}),
        run,
      };
      const steps = {
        main: [createToolStep('unresponsive', {}), { say: 'continued' }],
        other: [{ say: 'fine' }],
      };
      const config = { ...createPlaybookConfig(steps, { mode }), limits: { max_workers: 1 } };
      const { dataDir, configFile } = new Daemon().configure(config);
      const daemon = await embed({
        dataDir,
        configFile,
        port: 0,
        tools: [unresponsiveTool],
        nats: await startFleet(),
      });
      onTestFinished(() => daemon.close());
      const client = createClient(daemon);
      const listStates = async () =>
        (await client.call('GET /api/runtime/tasks')).running.map(({ state }) => state);
      const runOtherAgent = async () =>
        (await client.call('POST /webhook', { body: { message: 'hi', agent: 'other' } })).response;
      const { run_id: id } = await client.call('POST /api/runs', { body: { task: 'go' } });
      await started.opened;

      const { targets } = await client.call('POST /api/runtime/tasks/:id/kill', { id });

      expect(targets.map(({ outcome }) => outcome)).toEqual(['requested', 'requested']);
      expect(await listStates()).toEqual(['kill_requested', 'kill_requested']);
      expect(await runOtherAgent()).toBe('fine');
      released.open();
      await expect.poll(listStates).toEqual([]);
      expect(await client.call('GET /api/runs/:id', { id })).toMatchObject({
        mode,
        state: 'cancelled',
        exit_class: 'user_killed',
      });
      expect(await runOtherAgent()).toBe('fine');
    },
  );
}
