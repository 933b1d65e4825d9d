import { type FetchLike, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Agent, fetch } from 'undici';
import { readSecret } from '../../config/secrets.ts';
import { waitWithTimeout } from '../../lib/async.ts';
import type { McpServerConfig } from './config.ts';
import { type McpLink, MAX_MESSAGE_BYTES } from './link.ts';

const TERMINATE_TIMEOUT_MS = 500;

function buildAuthHeaders({ token_env, token_header }: McpServerConfig): Record<string, string> {
  if (token_env === undefined) return {};
  const token = readSecret(token_env);
  return token_header ? { [token_header]: token } : { authorization: `Bearer ${token}` };
}

export function openHttpLink(url: string, config: McpServerConfig): McpLink {
  const headers = buildAuthHeaders(config);
  // Node's built-in `fetch` times out after 300 s of inactivity, and a tool call may take longer.
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_MESSAGE_BYTES });
  const fetchWithoutTimeout = (input: string | URL, init?: object) => fetch(input, { ...init, dispatcher });
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    fetch: fetchWithoutTimeout as unknown as FetchLike,
    requestInit: { headers },
  });
  return {
    transport,
    async end() {
      await waitWithTimeout(TERMINATE_TIMEOUT_MS, Promise.allSettled([transport.terminateSession()]));
      await Promise.allSettled([transport.close(), dispatcher.destroy()]);
    },
  };
}
