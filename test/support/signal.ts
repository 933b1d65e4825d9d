import { startMockService } from './webhooks.ts';

const ACCOUNT = '+15550100';
export const ALLOWED_SENDER = { number: '+15550111', uuid: '0b9c7e52-1111-4222-8333-444455556666' };

const createRpcResponse = (fields) => [200, { jsonrpc: '2.0', id: 1, ...fields }];

/** Returns the error response of a send that failed for its only recipient. */
export const createSignalError = (code, message, result) =>
  createRpcResponse({ error: { code, message, data: { response: { timestamp: 1, results: [result] } } } });

/**
 * `signal-cli daemon --http --receive-mode on-connection`, with several accounts. It keeps its last 1,000 events,
 * and replays those after a `Last-Event-ID`: all of them if it does not know the id, and none without the header.
 */
export async function startSignal() {
  const streams = new Set();
  const pendingEnvelopes = [];
  let clock = Date.now();
  const idPrefix = `${clock}-`;
  const events = [];

  function flushEnvelopes() {
    if (streams.size === 0) return;
    for (const envelope of pendingEnvelopes.splice(0)) {
      const event = recordEvent(envelope);
      for (const stream of streams) stream.write(event);
    }
  }

  function recordEvent(fields) {
    const envelope = { serverDeliveredTimestamp: Date.now(), ...fields };
    const data = fields.rawData ?? JSON.stringify({ envelope, account: ACCOUNT });
    events.push(`id:${idPrefix}${events.length + 1}\nevent:receive\ndata:${data}\n\n`);
    return events.at(-1);
  }

  function replayEvents(lastEventId, stream) {
    const sequence = lastEventId.startsWith(idPrefix) ? Number(lastEventId.slice(idPrefix.length)) : 0;
    for (const event of events.slice(sequence).slice(-1000)) stream.write(event);
  }

  function handleRpc({ jsonrpc, method, params }) {
    const reject = (code, message) =>
      signal.reject(message, createRpcResponse({ error: { code, message, data: null } }));
    if (jsonrpc !== '2.0') return reject(-32600, 'invalid request');
    if (params?.account !== ACCOUNT) return reject(-32602, 'Specified account does not exist');
    if (method === 'listDevices') return createRpcResponse({ result: [{ id: 1, name: null }] });
    if (method !== 'send') return reject(-32601, 'Method not implemented');
    if (signal.next.length > 0) return signal.next.shift();
    const to = params.groupId ?? params.recipient?.[0];
    if (!to) return reject(-1, 'No recipients given');
    if (params.message.length > 2000) return reject(-1, 'Longer than a message that is shown inline');
    signal.accept(to, params.message, params);
    return createRpcResponse({
      result: { timestamp: ++clock, results: [{ recipientAddress: ALLOWED_SENDER, type: 'SUCCESS' }] },
    });
  }

  const signal = await startMockService(({ method, url, headers, body, response }) => {
    if (url.pathname === '/api/v1/rpc') {
      if (method !== 'POST') return [405];
      return headers['content-type'] === 'application/json' ? handleRpc(body) : [415];
    }
    if (url.pathname !== '/api/v1/events') return [404];
    if (url.searchParams.get('account') !== ACCOUNT) return [400];
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n');
    signal.lastEventIds.push(headers['last-event-id']);
    if (headers['last-event-id'] !== undefined) replayEvents(headers['last-event-id'], response);
    streams.add(response.on('close', () => streams.delete(response)));
    flushEnvelopes();
  });

  return Object.assign(signal, {
    config: { kind: 'signal', base_url: signal.url, account: ACCOUNT, allow: [ALLOWED_SENDER.number] },
    env: {},
    /** The `Last-Event-ID` header of each connection. */
    lastEventIds: [],
    /** While true, events are written to a connection whose client has disconnected undetected. */
    isHalfOpen: false,
    closeStreams: () => streams.forEach((stream) => streams.delete(stream) && stream.end()),

    /** Delivers or redelivers an envelope. */
    deliver(envelope) {
      if (signal.isHalfOpen) recordEvent(envelope);
      else pendingEnvelopes.push(envelope);
      flushEnvelopes();
      return envelope;
    },

    simulateMessage(from, message, fields = {}) {
      const timestamp = ++clock;
      const source = {
        source: from.number ?? from.uuid,
        sourceNumber: from.number ?? null,
        sourceUuid: from.uuid,
      };
      return signal.deliver({
        ...source,
        sourceDevice: 1,
        timestamp,
        dataMessage: { timestamp, message, ...fields },
      });
    },
  });
}
