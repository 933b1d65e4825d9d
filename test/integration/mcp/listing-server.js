// A stdio MCP server that lists the tool definitions in the JSON file `argv[2]`, two per page.
// A call returns its `result` argument, or else echoes its arguments.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const tools = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'listing', version: '1' },
  }),
  'tools/list'({ cursor = 0 } = {}) {
    const end = Number(cursor) + 2;
    return { tools: tools.slice(end - 2, end), nextCursor: end < tools.length ? `${end}` : null };
  },
  'tools/call': ({ arguments: args }) =>
    args.result ?? { content: [{ type: 'text', text: JSON.stringify(args) }] },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (method in methods) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: methods[method](params) }));
  // Like some real servers, it exits on an unknown request.
  else if (id !== undefined) process.exit(1);
}
