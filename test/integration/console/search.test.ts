import { expect, test } from 'vitest';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { createBatchSteps, LONG_WAIT_STEP } from '../../e2e/console/fixtures.ts';

test('a search finds each match once, newest first, across pages and slices of history', async () => {
  const daemon = await startDaemon(
    createPlaybookConfig({
      lead: [...createBatchSteps(4500, 'member'), LONG_WAIT_STEP],
      member: [{ say: 'Done' }],
    }),
  );
  const { work_id } = await daemon.startRun('Lead');
  await daemon.waitForRow({ id: work_id, steps: 2, step: 'thinking' });

  const actual = await daemon.listAllPages('/api/runtime/search?q=MEMBER 4&limit=250', 'rows');
  const expected = Array.from({ length: 4500 }, (_, index) => `sub-agent: Member ${4499 - index}`);
  expect(actual.map(({ name }) => name)).toEqual(expected.filter((name) => name.includes('Member 4')));
  expect(await daemon.listAllPages('/api/agents?state=live', 'agents')).toMatchObject([
    { id: work_id, status: 'running' },
  ]);
  expect(await daemon.listAllPages('/api/runtime/search?q=%25', 'rows')).toEqual([]);
});
