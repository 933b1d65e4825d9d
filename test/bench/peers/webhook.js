import { once } from 'node:events';
import Koa from 'koa';
import readBody from 'raw-body';
import { serveRpc } from '../harness/rpc.js';

/** Koa in front of `run`, which turns a message into `{ response, response_id }`. No router and no auth. */
export async function serveWebhook(run, countSucceededJobs) {
  const app = new Koa().use(async (ctx) => {
    const { message } = JSON.parse(await readBody(ctx.req, { limit: '1mb', encoding: 'utf8' }));
    ctx.body = { ...(await run(message)), model: 'echo' };
  });
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  serveRpc({ url: () => `http://127.0.0.1:${server.address().port}`, countSucceededJobs });
}
