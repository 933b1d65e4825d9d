import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { anthropic } from './model-server-anthropic.ts';
import { google } from './model-server-google.ts';
import { openai } from './model-server-openai.ts';
import {
  formatEvent,
  type ModelReply,
  type ModelServerRequest,
  ModelRequestError,
} from './model-server-protocol.ts';
import { responses } from './model-server-responses.ts';

/** `openai` is Chat Completions. */
const PROTOCOLS = { openai, anthropic, responses, google };

export interface ModelServerOptions {
  protocol: keyof typeof PROTOCOLS;
  reply: (request: ModelServerRequest) => ModelReply | Promise<ModelReply>;
  /** The only valid API key. By default, Anthropic and Google accept any key, and OpenAI requires none. */
  key?: string;
  /** False keeps `requests` empty, for a benchmark. */
  record?: boolean;
}

/** Splits `text` into about `count` fragments, on character boundaries. */
function splitText(text: string, count?: number): string[] {
  if (count === undefined) return text.match(/\S+\s*|\s+/g) ?? [];
  const characters = [...text];
  const getOffset = (index: number) => Math.floor((index * characters.length) / count);
  return Array.from({ length: count }, (_, index) =>
    characters.slice(getOffset(index), getOffset(index + 1)).join(''),
  ).filter(Boolean);
}

function parseBody(text: string) {
  try {
    return JSON.parse(text, /\\ud[89a-f]/i.test(text) ? rejectLoneSurrogates : undefined);
  } catch {
    throw new ModelRequestError('The request body is not valid JSON.');
  }
}

function rejectLoneSurrogates(_: string, value: unknown) {
  if (typeof value === 'string' && /\p{Surrogate}/u.test(value)) throw new SyntaxError('lone surrogate');
  return value;
}

const getApiKey = (headers: IncomingHttpHeaders) =>
  headers['x-api-key'] ?? headers['x-goog-api-key'] ?? headers.authorization?.replace('Bearer ', '');

/** Starts a loopback server that implements one provider's protocol, including its request validation. */
export async function startModelServer({ protocol: name, reply, key, record = true }: ModelServerOptions) {
  const protocol = PROTOCOLS[name];
  const requests: ModelServerRequest[] = [];
  const rejected: string[] = [];
  let open = 0;
  let calls = 0;

  function sendError(
    response: ServerResponse,
    status: number,
    message: string,
    { headers, body }: ModelReply = {},
  ) {
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(JSON.stringify(body ?? protocol.error(status, message)));
  }

  async function handleRequest(incoming: IncomingMessage, response: ServerResponse) {
    const { method, url, headers } = incoming;
    const text = await readText(incoming);
    if (method !== 'POST' || !protocol.path.test(url!))
      throw new ModelRequestError(`Invalid URL (${method} ${url})`, 404);
    if (key !== undefined && getApiKey(headers) !== key)
      throw new ModelRequestError(`Incorrect API key provided: ${getApiKey(headers)}`, 401);
    const body = parseBody(text);
    const request = { ...protocol.read(body, headers, url!), body, headers };
    if (record) requests.push(request);

    const planned = await reply(request);
    if (response.destroyed) return;
    if (planned.destroy === 'before-headers') return response.destroy();
    if ((planned.status ?? 200) !== 200)
      return sendError(response, planned.status!, planned.error ?? 'Request failed.', planned);

    const stream = protocol.stream(body, {
      reasoning: planned.reasoning,
      text: splitText(planned.text ?? '', planned.chunks),
      calls: (planned.calls ?? []).map(({ id, name, args = {} }) => ({
        id: id ?? `${protocol.callPrefix}${++calls}`,
        name,
        input: splitText(typeof args === 'string' ? args : JSON.stringify(args), 2),
      })),
      usage:
        planned.usage === null
          ? null
          : {
              input: Math.ceil(text.length / 4),
              output: 10,
              cacheRead: 0,
              cacheWrite: 0,
              hidden: 0,
              ...planned.usage,
            },
      truncated: planned.truncated ?? false,
      finish: planned.finish,
    });
    response.writeHead(200, { 'content-type': 'text/event-stream', ...planned.headers });
    if (planned.events) return response.end(planned.events.map(formatEvent).join(''));
    if (planned.destroy) return response.write(stream.start.join(''), () => response.destroy());
    for (const event of stream.start) response.write(event);
    if (planned.hang) return;
    if (planned.error !== undefined) response.write(protocol.errorEvent(planned.error));
    else if (!planned.cut) for (const event of stream.end) response.write(event);
    response.end();
  }

  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 60_000 }, (incoming, response) => {
    open++;
    response.on('close', () => open--);
    handleRequest(incoming, response).catch((error) => {
      if (response.destroyed) return;
      // An error thrown by a test's `reply` is listed too, so that it is not retried as an outage.
      rejected.push(error.message);
      sendError(response, error instanceof ModelRequestError ? error.status : 400, error.message);
    });
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');

  return {
    /** The value for `base_url`. */
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    /** The requests that were accepted, oldest first. */
    requests,
    /** The error message of each rejected request. */
    rejected,
    /** The number of requests in flight. */
    get open() {
      return open;
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
