import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished, vi } from 'vitest';
import { callModel } from '../../../runtime/models/call.ts';
import { startModelServer } from '../../support/model-server.ts';

/** Every combination of provider package and API, keyed by its name in tests. */
export const VARIANTS = {
  anthropic: { kind: 'anthropic', protocol: 'anthropic' },
  openai: { kind: 'openai', protocol: 'openai' },
  'openai-compatible': { kind: 'openai-compatible', protocol: 'openai' },
  responses: { kind: 'openai', api: 'responses', protocol: 'responses' },
  google: { kind: 'google', protocol: 'google' },
};

const KEY = 'sk-test-0123456789';
export const SHELL_TOOL = {
  name: 'shell',
  description: 'Runs a command.',
  inputSchema: { type: 'object', properties: {} },
};
export const userMessage = (text, origin?) => ({ role: 'user', text, origin });
export const assistantMessage = (text, ...calls) => ({ role: 'assistant', text, calls });
export const toolMessage = (callId, text, isError = false) => ({
  role: 'tool',
  callId,
  name: 'shell',
  text,
  isError,
});

/** The messages of the step after `message`, as they are read back from storage. */
export const buildNextStep = (message) => [
  userMessage('Go'),
  JSON.parse(JSON.stringify(message)),
  ...(message.calls.length > 0
    ? message.calls.map(({ id }) => toolMessage(id, 'ok'))
    : [userMessage('Go on')]),
];

function createCaller(variant, baseUrl) {
  vi.stubEnv('MODEL_KEY', KEY);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { kind, api } = VARIANTS[variant];
  return ({
    signal = new AbortController().signal,
    onDelta = (_) => {},
    model = 'small',
    source = {},
    ...request
  } = {}) =>
    callModel(
      {
        source: { kind, api, provider: 'test', model, baseUrl, apiKeyEnv: 'MODEL_KEY', ...source },
        system: 'Be brief.',
        messages: [userMessage('Hello')],
        tools: [SHELL_TOOL],
        purpose: 'step',
        maxOutputTokens: 100,
        idleMs: 60_000,
        ...request,
      },
      { signal, onDelta },
    );
}

export async function startProvider(variant, reply) {
  const server = await startModelServer({
    protocol: VARIANTS[variant].protocol,
    key: KEY,
    reply: typeof reply === 'function' ? reply : () => reply,
  });
  onTestFinished(() => server.close());
  return { server, call: createCaller(variant, server.url) };
}

/** Starts a plain HTTP server, for responses that violate the protocol. */
export async function startRawProvider(variant, listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, call: createCaller(variant, `http://127.0.0.1:${server.address().port}/v1`) };
}

/** An event of Chat Completions. */
export const createChatEvent = (delta, finish_reason = null, fields = {}) => ({
  choices: [{ index: 0, delta, finish_reason, ...fields }],
});
export const formatChunk = (delta, finishReason = null) =>
  `data: ${JSON.stringify(createChatEvent(delta, finishReason))}\n\n`;
