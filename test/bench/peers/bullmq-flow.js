import { once } from 'node:events';
import { FlowProducer, Queue, UnrecoverableError, Worker } from 'bullmq';
import { serveRpc } from '../harness/rpc.js';

const connection = { host: '127.0.0.1', port: Number(process.argv[2]) };
const size = Number(process.argv[3]);

/** Returns `tick`, and a promise `done` that resolves after `size` calls to it. */
function createCountdown() {
  let left = size;
  const { promise, resolve } = Promise.withResolvers();
  return { done: promise, tick: () => --left === 0 && resolve() };
}

let started;
let failed;

// BullMQ passes the signal only to a processor that declares three parameters.
async function waitToBeKilled(_job, _token, signal) {
  started.tick();
  await once(signal, 'abort');
  throw new UnrecoverableError('Killed.');
}

const flows = new FlowProducer({ connection });
const members = new Queue('members', { connection });
// With the default lock of 30 s, renewals would fall inside some of the timed runs.
const worker = new Worker('members', waitToBeKilled, {
  connection,
  concurrency: size,
  lockDuration: 600_000,
});
worker.on('failed', () => failed.tick());
await Promise.all([flows, members, worker].map((part) => part.waitUntilReady()));

serveRpc({
  async start() {
    started = createCountdown();
    const children = Array.from({ length: size }, (_, index) => ({
      name: 'member',
      queueName: 'members',
      data: { task: `Member ${index}` },
    }));
    await Promise.all([flows.add({ name: 'batch', queueName: 'batches', children }), started.done]);
  },
  async kill() {
    failed = createCountdown();
    worker.cancelAllJobs();
    await failed.done;
  },
  counts: () => members.getJobCounts('active', 'failed'),
});
