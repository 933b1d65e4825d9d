import { readFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { startDaemon } from './daemon.ts';
import { startModelServer } from './model-server.ts';

/** Adds the task, the number of earlier replies and the last message to `request`. */
const annotateRequest = (request) => ({
  ...request,
  task: request.messages[0].text,
  step: request.messages.filter(({ role }) => role === 'assistant').length,
  last: request.messages.at(-1),
});

/** The keys of `[providers.NAME]` that select each protocol of the loopback server. */
export const PROVIDER_BY_PROTOCOL = {
  openai: { kind: 'openai-compatible' },
  anthropic: { kind: 'anthropic' },
  responses: { kind: 'openai', api: 'responses' },
  google: { kind: 'google' },
};

/**
 * Starts a daemon whose agent `main` uses a loopback model server, which responds with `reply(request)`.
 * The test fails if that server rejects a request as invalid.
 */
export async function startModelDaemon(
  reply,
  { protocol = 'openai', agent = {}, model = {}, provider = {}, config = {}, start = startDaemon } = {},
) {
  const server = await startModelServer({ protocol, reply: (request) => reply(annotateRequest(request)) });
  onTestFinished(async () => {
    await server.close();
    expect(server.rejected).toEqual([]);
  });
  const daemon = await start(
    {
      ...config,
      providers: {
        local: {
          ...PROVIDER_BY_PROTOCOL[protocol],
          base_url: server.url,
          api_key_env: 'LOCAL_KEY',
          models: { small: model },
          ...provider,
        },
        ...config.providers,
      },
      agents: { main: { model: 'local/small', approval: 'auto', ...agent }, ...config.agents },
    },
    { env: { LOCAL_KEY: 'local-secret' } },
  );
  const listRequests = (task) => server.requests.filter(({ messages }) => messages[0].text === task);
  return { daemon, server, listRequests };
}

export const HANG = { text: 'Thinking', hang: true };
export const requestTool = (name, args) => ({ calls: [{ name, args }] });
export const requestShell = (command) => requestTool('shell', { command });
export const requestSpawn = (task, fields = {}) => requestTool('sessions_spawn', { task, ...fields });
export const requestSpawnBatch = (tasks, fields = {}) =>
  requestTool('sessions_spawn', { action: 'spawn_batch', tasks, ...fields });
/** A reply that joins the batch whose id is in the given tool result. */
export const requestJoin = ({ text }) =>
  requestTool('sessions_spawn', { action: 'join', batch_id: JSON.parse(text).batch_id });

/** Returns the promise `opened`, and the function `open` that resolves it. */
export function createLatch() {
  const { promise: opened, resolve: open } = Promise.withResolvers();
  return { opened, open };
}

/** False for a zombie process, which has exited but has not been reaped. */
export function isRunning(pid) {
  try {
    return !/^\d+ \(.*\) Z/s.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
