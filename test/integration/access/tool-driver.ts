import { onTestFinished } from 'vitest';
import { waitUntil, startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';

export const PROVIDER_KEY = 'sk-local-0123456789abcdef';

export const readFileCall = (path) => ({ name: 'read_file', args: { path } });
export const writeFileCall = (path, content = 'new') => ({ name: 'write_file', args: { path, content } });
export const editFileCall = (path, old_text, new_text) => ({
  name: 'edit_file',
  args: { path, old_text, new_text },
});
export const shellCall = (command, background) => ({ name: 'shell', args: { command, background } });

/** A model that makes the calls listed in the latest prompt, one per step, and answers with their results as JSON. */
function replyWithCalls({ messages }) {
  const promptIndex = messages.findLastIndex(({ role, text }) => role === 'user' && text.startsWith('['));
  const results = messages.slice(promptIndex).filter(({ role }) => role === 'tool');
  const call = JSON.parse(messages[promptIndex].text)[results.length];
  return call ? { calls: [call] } : { text: JSON.stringify(results.map(({ text }) => text)), chunks: 1 };
}

/** Starts a daemon whose `agents` all use that model. In remote mode, `startFleet` is needed and a node is added. */
export async function startToolDriver(
  agents,
  { mode = 'task', startFleet, config = {}, env = {}, nodeEnv = {} } = {},
) {
  const server = await startModelServer({ protocol: 'openai', reply: replyWithCalls });
  onTestFinished(() => server.close());
  const local = { kind: 'openai-compatible', base_url: server.url, api_key_env: 'LOCAL_KEY' };
  const entries = Object.entries(agents).map(([name, agent]) => [name, { model: 'local/m', mode, ...agent }]);
  const daemon = await (mode === 'remote' ? startFleet : startDaemon)(
    { providers: { local }, agents: Object.fromEntries(entries), ...config },
    { env: { LOCAL_KEY: PROVIDER_KEY, ...env } },
  );
  const node =
    mode === 'remote' ? await daemon.addNode('a', { env: { ...daemon.env, ...nodeEnv } }) : undefined;

  const parseResults = ({ body }) => JSON.parse(body.response ?? body.reply ?? JSON.stringify(body));
  return {
    daemon,
    server,
    /** The operator's workspace, on the machine where the tools run. */
    workspace: (node ?? daemon).workspace,
    /** Makes the calls in one job, and returns their results. */
    runJob: async (calls, { agent, ...caller } = {}) =>
      parseResults(await daemon.post('/webhook', { message: JSON.stringify(calls), agent }, caller)),
    /** Returns a function that makes calls in the next turn of one conversation. */
    async openSession(caller = {}) {
      const { session_id } = (await daemon.post('/api/sessions', {}, caller)).body;
      return async (calls, turnCaller = caller) =>
        parseResults(
          await daemon.post(
            `/api/sessions/${session_id}/message`,
            { message: JSON.stringify(calls) },
            turnCaller,
          ),
        );
    },
    waitForApproval: () => waitUntil(async () => (await daemon.get('/api/approvals')).approvals[0]),
    decide: ({ id }, decision) => daemon.post(`/api/approvals/${id}`, { decision }),
  };
}
