import { startBatch } from '../harness/batches.js';
import { startDaemon } from '../harness/daemon.js';
import { assertCount, measureMs } from '../harness/timing.js';

const PER_SECOND = 50;
const ALGORITHMS = {
  createFixedWindow: 'a fixed window',
  createSlidingWindow: 'a sliding window',
  createTokenBucket: 'a token bucket',
};

export async function measure(context) {
  const size = context.selectSize(2000, 100);
  const lines = [];
  for (const [algorithm, name] of Object.entries(ALGORITHMS)) {
    const server = await context.fork('harness/limited-model-server.js', algorithm, PER_SECOND);
    const daemon = await startDaemon(context, {
      providers: { local: { kind: 'openai-compatible', base_url: await server.call('url') } },
      agents: { member: { model: 'local/limited' } },
    });

    let batch_id;
    const ms = await measureMs(async () => {
      batch_id = await startBatch(daemon, size, 'member');
      await daemon.post('/mcp/v1/tools/call', {
        name: 'sessions_spawn',
        arguments: { action: 'join', batch_id },
      });
    });
    assertCount(
      'members succeeded',
      (await daemon.get(`/api/runtime/tasks/${batch_id}`)).members.succeeded,
      size,
    );
    const { admitted, rejected } = await server.call('counts');
    lines.push(
      {
        work: `${size.toLocaleString('en-US')} members, ${PER_SECOND} a second by ${name}`,
        unit: 's',
        troupe: ms / 1000,
        peerName: 'The minimum',
        peer: size / PER_SECOND,
        goal: { within: 1.25 },
      },
      {
        work: 'Its requests that were rejected',
        unit: '%',
        troupe: (100 * rejected) / (admitted + rejected),
        goal: { under: 10 },
      },
    );
  }
  return lines;
}
