import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startBatch } from '../harness/batches.js';
import { measureTimeToPaint, openConsole } from '../harness/browser.js';
import { createPlaybookConfig, startDaemon } from '../harness/daemon.js';
import { assertCount, percentile } from '../harness/timing.js';

/** A step logs five events. The wait is short of 100 ms by about what the step itself takes. */
const BUSY_STEP = { wait_seconds: 0.085, calls: [{ tool: 'read_file', args: { path: 'note' } }] };
const BUSY_STEPS = 3000;

/** The intervals between frames, while each frame scrolls by three lines. */
const measureScrollFrames = (page, frames) =>
  page.getByRole('tree').evaluate(async (tree, frames) => {
    const times = [];
    while (times.length <= frames) {
      await new Promise(requestAnimationFrame);
      times.push(performance.now());
      tree.scrollTop += 96;
    }
    tree.scrollTop = 0;
    return times.slice(1).map((time, index) => time - times[index]);
  }, frames);

/** The lineage page under load, on the cores that the daemon also uses. */
export async function measure(context) {
  const [size, busy, changes, kills] = context.selectSize([10_000, 44, 100, 10], [200, 13, 6, 2]);
  const daemon = await startDaemon(context, {
    ...createPlaybookConfig({ busy: Array(BUSY_STEPS).fill(BUSY_STEP) }),
    limits: { max_steps: BUSY_STEPS },
  });
  writeFileSync(join(daemon.workspace, 'note'), 'A note.');
  const page = await openConsole(context, daemon);
  const button = (name) => page.getByRole('button', { name, exact: true });

  // Both batches are unfolded: every live item has a line, and busy ones are on the screen.
  for (const [members, agent] of [
    [size, 'wait'],
    [busy, 'busy'],
  ]) {
    const { id } = await daemon.get(`/api/runtime/tasks/${await startBatch(daemon, members, agent)}`);
    await button(`Unfold ${id}`).click();
  }
  const startRun = async () => (await daemon.post('/api/runs', { task: 'Probe', agent: 'wait' })).work_id;
  const probe = await startRun();
  await page.locator(`#line-${probe}`).waitFor();

  const getLastSeq = async () => {
    const { response_id } = await daemon.post('/webhook', { message: 'Mark' });
    return (await daemon.get(`/api/runtime/tasks/${response_id}/events`)).next;
  };
  const [firstSeq, start] = [await getLastSeq(), Date.now()];

  const changeMs = [];
  while (changeMs.length < changes) {
    const [verb, text] = changeMs.length % 2 ? ['resume', 'Thinking'] : ['pause', 'Pausing'];
    const change = () => daemon.post(`/api/runtime/tasks/${probe}/${verb}`);
    changeMs.push(await measureTimeToPaint(page, `#line-${probe}`, text, change));
    await sleep(37);
  }
  const rate = ((await getLastSeq()) - firstSeq) / ((Date.now() - start) / 1000);
  const frameMs = await measureScrollFrames(page, context.selectSize(300, 20));

  const killMs = [];
  while (killMs.length < kills) {
    const id = await startRun();
    await page.locator(`#line-${id}`).hover();
    await button(`Kill ${id}`).click();
    await button('Kill').focus();
    killMs.push(
      await measureTimeToPaint(page, 'dialog', 'Verified gone', () => page.keyboard.press('Enter')),
    );
    await button('Close').click();
  }
  const { total } = await daemon.get('/api/runtime/tasks?limit=1');
  assertCount('items still live', Math.min(total, size + busy), size + busy);

  return [
    {
      work: `Events beside ${size.toLocaleString('en-US')} live items, in the lines below`,
      unit: 'events/s',
      troupe: rate,
    },
    {
      work: 'A change reaches the screen (p95)',
      unit: 'ms',
      troupe: percentile(changeMs, 95),
      goal: { under: 150 },
    },
    { work: 'A frame while scrolling the tree (p95)', unit: 'ms', troupe: percentile(frameMs, 95) },
    { work: 'From pressing Kill to the verified outcome', unit: 'ms', troupe: killMs },
  ];
}
