import { assertCount, waitUntil } from './timing.js';

/** Starts a batch as a separate job, and returns its id once the last member is running. */
export async function startBatch(daemon, size, agent = 'wait') {
  const tasks = Array.from({ length: size }, (_, index) => ({ task: `Member ${index}`, agent }));
  const { content, is_error } = await daemon.post('/mcp/v1/tools/call', {
    name: 'sessions_spawn',
    arguments: { action: 'spawn_batch', tasks },
  });
  if (is_error) throw new Error(`The batch was refused: ${content[0].text}`);
  const { batch_id, started } = JSON.parse(content[0].text);
  assertCount('members started', started, size);

  // Member ids directly follow their batch's id, and members start in order.
  const { id } = await daemon.get(`/api/runtime/tasks/${batch_id}`);
  const last = `/api/runtime/tasks/${Number(id.slice(1)) + size}`;
  await waitUntil('the last member to start', async () => (await daemon.get(last)).state !== 'queued');
  return batch_id;
}

/** Kills the work at `address`, asserts that every target is reported killed, and returns the targets. */
export async function kill(daemon, address) {
  const { targets } = await daemon.post(`/api/runtime/tasks/${address}/kill`);
  assertCount('targets killed', targets.filter(({ outcome }) => outcome === 'killed').length, targets.length);
  return targets;
}

/** Asserts that the live work is exactly `expected` agents, each inside its model call. */
export async function assertWaiting(daemon, expected) {
  const rows = [];
  for await (const { running } of daemon.pages('/api/runtime/tasks')) rows.push(...running);
  assertCount('live rows', rows.length, expected);
  assertCount(
    'agents in their playbook step',
    rows.filter(({ step }) => step === 'thinking').length,
    expected,
  );
}
