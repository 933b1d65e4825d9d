// A minimal-overhead Chat Completions server: it parses no request, and its responses are prebuilt.
// A conversation is `argv[2]` calls long. Every response but the last is a `read_file` call.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { serveRpc } from './rpc.js';
import { CHUNKS, FILE, FINAL_WORD } from './model.js';

const length = Number(process.argv[2]);

function createFrames(step) {
  const isLast = step === length;
  const frame = (fields) =>
    `data: ${JSON.stringify({ id: `reply_${step}`, object: 'chat.completion.chunk', created: 1, model: 'lean', ...fields })}\n\n`;
  const delta = (delta, finish_reason = null) => frame({ choices: [{ index: 0, delta, finish_reason }] });
  const read = { name: 'read_file', arguments: JSON.stringify({ path: FILE.name }) };
  const call = { index: 0, id: `call_${step}`, type: 'function', function: read };
  return [
    delta({ role: 'assistant', content: 'word ' }),
    ...Array(CHUNKS - 2).fill(delta({ content: 'word ' })),
    delta(isLast ? { content: FINAL_WORD } : { tool_calls: [call] }),
    delta({}, isLast ? 'stop' : 'tool_calls'),
    frame({ choices: [], usage: { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 } }),
    'data: [DONE]\n\n',
  ].map((text) => Buffer.from(text));
}

function countOccurrences(body, text) {
  let count = 0;
  for (let at = body.indexOf(text); at >= 0; at = body.indexOf(text, at + 1)) count++;
  return count;
}

const replies = Array.from({ length }, (_, index) => createFrames(index + 1));
/** By step: the latest request, and the time from the previous response until it was fully received. */
const latest = {};
let answeredAt = 0;
let calls = 0;

function complete(body, response) {
  const gapMs = performance.now() - answeredAt;
  const results = countOccurrences(body, '"role":"tool"');
  if (countOccurrences(body, FILE.text) !== results)
    return response.writeHead(400).end('{"error":{"message":"A tool result lacks the text of the file."}}');
  calls++;
  latest[results + 1] = { body, gapMs };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const frame of replies[results]) response.write(frame);
  answeredAt = performance.now();
  response.end();
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () =>
    request.url === '/discard' ? response.end() : complete(Buffer.concat(chunks), response),
  );
});
await once(server.listen(0, '127.0.0.1'), 'listening');

serveRpc({
  url: () => `http://127.0.0.1:${server.address().port}`,
  calls: () => calls,
  latest: (step) => ({ request: JSON.parse(latest[step].body), gapMs: latest[step].gapMs }),
});
