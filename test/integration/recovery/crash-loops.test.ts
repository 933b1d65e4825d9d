import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { HANG, startModelDaemon } from '../../support/model-daemon.ts';

test(
  'runs that are in flight together at five crashes are paused, and only one that then crashes alone fails',
  { timeout: 60_000 },
  async () => {
    let isOver = false;
    const { daemon, server } = await startModelDaemon(() => (isOver ? { text: 'done' } : HANG));
    const [unrelated, crashing] = [await daemon.startRun('unrelated'), await daemon.startRun('crashing')];
    async function crashWith(calls) {
      await waitUntil(() => server.open === calls);
      await daemon.stop('SIGKILL');
      await waitUntil(() => server.open === 0);
      await daemon.start();
    }

    for (let crash = 0; crash < 5; crash++) await crashWith(2);
    await expect
      .poll(() => daemon.listRows())
      .toMatchObject([{ parked_on: 'paused' }, { parked_on: 'paused' }]);
    expect((await daemon.runCli('diagnostics')).stdout).toContain(`troupe tasks resume ${unrelated.work_id}`);

    await daemon.runCli('tasks', 'resume', crashing.work_id);
    await crashWith(1);
    expect(await daemon.waitForEnd(crashing.run_id)).toMatchObject({ exit_class: 'process_crash' });
    isOver = true;
    await daemon.runCli('tasks', 'resume', unrelated.work_id);
    expect(await daemon.waitForEnd(unrelated.run_id)).toMatchObject({ result: 'done' });
  },
);
