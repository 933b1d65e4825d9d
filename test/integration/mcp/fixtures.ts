import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { onTestFinished } from 'vitest';
import { TOKEN } from '../../support/daemon.ts';

export const resolvePackageEntry = (name) =>
  join(import.meta.dirname, `../../../node_modules/@modelcontextprotocol/${name}/dist/index.js`);

/** The `[mcp.NAME]` table of the official reference server. */
export const REFERENCE_SERVER = {
  command: process.execPath,
  args: [resolvePackageEntry('server-everything'), 'stdio'],
  env: { NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE },
};
/** The `[mcp.NAME]` table of a server that violates the protocol and ignores signals. */
export const MISBEHAVING_SERVER = {
  command: process.execPath,
  args: [join(import.meta.dirname, './misbehaving-server.js')],
};

/** Connects the official client to a daemon. Its `use` calls a tool that must succeed, and parses the result. */
export async function connectMcpClient(daemon, token = TOKEN, options = {}) {
  const client = new Client({ name: 'test', version: '1' }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', daemon.url), { requestInit }));
  onTestFinished(() => client.close());
  const use = async (name, args = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  };
  return Object.assign(client, { use });
}

/** Calls a tool as an operator. */
export async function callTool(daemon, name, args = {}) {
  const { body } = await daemon.post('/mcp/v1/tools/call', { name, arguments: args });
  return { text: body.content?.[0].text ?? body.error, isError: body.is_error };
}

export const getServer = async (daemon, name) =>
  (await daemon.get('/api/mcp/servers')).servers.find((server) => server.name === name);
