import { Queue, QueueEvents, Worker } from 'bullmq';
import { serveWebhook } from './webhook.js';

const connection = { host: '127.0.0.1', port: Number(process.argv[2]) };
const queue = new Queue('jobs', { connection });
const events = new QueueEvents('jobs', { connection });
const worker = new Worker('jobs', async ({ data }) => data.message, { connection, concurrency: 64 });
// Every waiting request listens to both.
for (const emitter of [queue, events]) emitter.setMaxListeners(0);
await Promise.all([queue, events, worker].map((part) => part.waitUntilReady()));

await serveWebhook(
  async (message) => {
    const job = await queue.add('webhook', { message });
    return { response: await job.waitUntilFinished(events), response_id: job.id };
  },
  () => queue.getCompletedCount(),
);
