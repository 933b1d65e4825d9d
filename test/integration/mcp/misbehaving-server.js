// A stdio MCP server that writes non-JSON to stdout, and ignores SIGTERM, cancellations and EOF on stdin.
import { spawn } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const acknowledgedIds = new Set();

const tools = {
  /** Writes its pid to the file `began`, and responds once the file `gate` exists. */
  async wait({ began, gate = '', confirm }, id) {
    if (confirm) acknowledgedIds.add(id);
    writeFileSync(began, `${process.pid}`);
    while (!existsSync(gate)) await sleep(10);
    return 'released';
  },
  fork: ({ detached }) => `${spawn('sleep', ['300'], { detached, stdio: 'ignore' }).pid}`,
  flood: ({ size }) => 'x'.repeat(size),
  crash() {
    console.error(`lost ${process.env.SERVER_KEY}`);
    process.exit(3);
  },
  grow() {
    tools['new.tool'] = () => 'here';
    send({ method: 'notifications/tools/list_changed' });
    return 'grown';
  },
};

const inputSchema = { type: 'object', oneOf: [{ properties: { list: { type: 'array' } } }] };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: 'unruly', version: '1' },
  }),
  'tools/list': () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema })) }),
  'tools/call': async ({ name, arguments: args }, id) => ({
    content: [{ type: 'text', text: await tools[name](args, id) }],
  }),
};

process.on('SIGTERM', () => {});
setTimeout(() => process.exit(), 120_000);
console.log('Starting up...');
createInterface(process.stdin).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method in methods) send({ id, result: await methods[method](params, id) });
  else if (acknowledgedIds.has(params?.requestId))
    send({ id: params.requestId, error: { code: 0, message: 'Request cancelled' } });
});
