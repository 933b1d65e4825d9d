import { setTimeout as sleep } from 'node:timers/promises';
import { routes } from '../../../dist/http/routes/index.js';
import { kill, startBatch } from '../harness/batches.js';
import { createPlaybookConfig } from '../harness/daemon.js';
import { assertCount } from '../harness/timing.js';

const createToolStep = (tool, args) => ({ calls: [{ tool, args }] });

export const CONFIG = createPlaybookConfig({
  lead: [
    createToolStep('sessions_spawn', {
      action: 'spawn_batch',
      tasks: Array(20).fill({ task: 'Help.', agent: 'brief' }),
    }),
    createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
    { say: '{{result.completed.length}}' },
  ],
  brief: [{ wait_seconds: 1, say: 'Helped.' }],
  command: [createToolStep('shell', { command: 'seq 1000 | wc -l' }), { say: '{{result}}' }],
  sleeper: [createToolStep('shell', { command: 'sleep 600 & sleep 600' })],
});

async function runJob(daemon, agent, expected) {
  const { response } = await daemon.post('/webhook', { message: '1', agent });
  assertCount(`as the answer of ${agent}`, parseInt(response), expected);
}

/** By name: the interval in milliseconds, and the action. */
const ACTIVITIES = {
  jobs: [25, (daemon) => runJob(daemon, 'echo', 1)],
  batches: [2000, (daemon) => runJob(daemon, 'lead', 20)],
  commands: [500, (daemon) => runJob(daemon, 'command', 1000)],
  'steered runs': [
    500,
    async (daemon) => {
      const { run_id } = await daemon.post('/api/runs', { task: 'Wait.', agent: 'wait' });
      for (const message of ['Left.', 'Right.'])
        await daemon.post(`/api/runtime/tasks/${run_id}/message?wait=delivered`, { message });
      await kill(daemon, run_id);
    },
  ],
  'killed batches': [
    2000,
    async (daemon) => {
      const batch = await startBatch(daemon, 4, 'sleeper');
      await sleep(1500);
      await kill(daemon, batch);
    },
  ],
};

/** Repeats every activity at its interval until `signal` aborts, and returns a summary of the counts. */
export async function runActivities(context, daemon, signal) {
  if ('POST /api/schedules' in routes)
    await daemon.post('/api/schedules', { name: 'soak', every_seconds: 2, agent: 'echo', message: 'Tick.' });
  else context.notes.push('Schedules were skipped: this build has no POST /api/schedules.');

  const counts = Object.entries(ACTIVITIES).map(async ([name, [intervalMs, act]]) => {
    let count = 0;
    for (; !signal.aborted; count++) await Promise.all([act(daemon), sleep(intervalMs)]);
    return `${count.toLocaleString('en-US')} ${name}`;
  });
  return (await Promise.all(counts)).join(', ');
}
