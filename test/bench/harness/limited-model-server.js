// A Chat Completions server that admits `argv[3]` requests a second, by the algorithm named in `argv[2]`.
import { once } from 'node:events';
import { createServer } from 'node:http';
import * as admission from '../../support/admission.js';
import { serveRpc } from './rpc.js';

const REPLY_MS = 200;
const isAdmitted = admission[process.argv[2]](Number(process.argv[3]));
const counts = { admitted: 0, rejected: 0 };

const reply = [
  { choices: [{ index: 0, delta: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' }] },
  { choices: [], usage: { prompt_tokens: 1500, completion_tokens: 20, total_tokens: 1520 } },
]
  .map((fields) => `data: ${JSON.stringify({ id: 'reply', created: 1, model: 'limited', ...fields })}\n\n`)
  .join('');

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  request.resume().on('end', () => {
    if (!isAdmitted(Date.now())) {
      counts.rejected++;
      return response
        .writeHead(429, { 'retry-after': '1' })
        .end('{"error":{"message":"Rate limit reached."}}');
    }
    counts.admitted++;
    setTimeout(() => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(reply), REPLY_MS);
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');

serveRpc({ url: () => `http://127.0.0.1:${server.address().port}/v1`, counts: () => counts });
