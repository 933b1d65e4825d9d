import { EventSourceParserStream } from 'eventsource-parser/stream';
import { z } from 'zod';
import { parseJson } from '../../../lib/json.ts';
import type { ChannelConfigByKind } from '../config.ts';
import {
  type InboundMessage,
  type ChannelAdapter,
  ChannelError,
  toHttpError,
  fetchJson,
} from '../adapter.ts';

const IO_ERROR = -3;
const RATE_LIMITED = -5;
const INTERNAL_ERROR = -32603;
const DEFAULT_RETRY_AFTER_SECONDS = 60;
/** For an unknown `Last-Event-ID`, signal-cli replays every event in its buffer. */
const UNKNOWN_EVENT_ID = '0';
const MAX_CLOCK_SKEW_MS = 60_000;

const SignalCursor = z.object({
  /** The event stream that `eventId` belongs to. */
  url: z.string(),
  firstConnectedAt: z.number(),
  eventId: z.string().optional(),
});

const SendResult = z.object({
  results: z.array(z.object({ type: z.string(), retryAfterSeconds: z.number().nullish() })).default([]),
});

const RpcResponse = z.object({
  result: z.unknown().optional(),
  error: z
    .object({
      code: z.number(),
      message: z.string(),
      data: z.object({ response: SendResult }).nullish().catch(null),
    })
    .optional(),
});

const ReceiveEvent = z.object({
  envelope: z.object({
    sourceNumber: z.string().nullish(),
    sourceUuid: z.string().nullish(),
    timestamp: z.number(),
    /** When Signal's servers delivered the message to signal-cli. */
    serverDeliveredTimestamp: z.number().nullish(),
    dataMessage: z.object({
      message: z.string().nullish(),
      attachments: z.array(z.unknown()).nullish(),
      quote: z.object({ text: z.string().nullish() }).nullish(),
      groupInfo: z.unknown().optional(),
    }),
  }),
});

/** Returns undefined for receipts, typing indicators, reactions, group messages and events before `since`. */
function parseInboundMessage(data: string, since: number): InboundMessage | undefined {
  // A malformed event is skipped: failing on it would replay it at every reconnection.
  const envelope = ReceiveEvent.safeParse(parseJson(data)).data?.envelope;
  if (!envelope || (envelope.serverDeliveredTimestamp || Infinity) < since) return undefined;
  const { message, attachments, quote, groupInfo } = envelope.dataMessage;
  if (groupInfo || !(message || attachments?.length)) return undefined;
  const sender = [envelope.sourceNumber, envelope.sourceUuid].filter((id) => typeof id === 'string');
  return {
    id: String(envelope.timestamp),
    sender,
    text: message ?? undefined,
    quote: quote?.text ?? undefined,
    attachment: attachments?.length ? 'attachment' : undefined,
  };
}

function toRpcError(
  code: number | undefined,
  errorMessage: string,
  sent: z.infer<typeof SendResult> | undefined,
) {
  const [result] = sent?.results ?? [];
  const message = `signal-cli answered: ${errorMessage}${result ? ` (${result.type})` : ''}`;
  if (code === RATE_LIMITED || result?.type === 'RATE_LIMIT_FAILURE')
    return new ChannelError(
      message,
      false,
      (result?.retryAfterSeconds ?? DEFAULT_RETRY_AFTER_SECONDS) * 1000,
    );
  const isTransient = result
    ? result.type === 'NETWORK_FAILURE'
    : code === IO_ERROR || code === INTERNAL_ERROR;
  return new ChannelError(message, !isTransient);
}

/** `signal-cli daemon --http`: JSON-RPC out, server-sent events in. */
export function createSignalAdapter({ base_url, account }: ChannelConfigByKind<'signal'>): ChannelAdapter {
  const apiUrl = `${base_url.replace(/\/$/, '')}/api/v1`;

  async function requestApi(
    path: string,
    body: unknown,
    signal: AbortSignal,
    headers = {},
  ): Promise<Response> {
    const response = await fetchJson(apiUrl + path, body, signal, headers);
    if (!response.ok) throw toHttpError('signal-cli', response, await response.text());
    return response;
  }

  async function callRpc(method: string, params: object, signal: AbortSignal): Promise<unknown> {
    const response = await requestApi(
      '/rpc',
      { jsonrpc: '2.0', id: 1, method, params: { account, ...params } },
      signal,
    );
    const { result, error } = RpcResponse.parse(await response.json());
    if (error) throw toRpcError(error.code, error.message, error.data?.response);
    return result;
  }

  return {
    maxLength: 2000,
    secrets: [],
    getSendIntervalMs: () => 1000,
    // Styles and mentions are separate RPC parameters, and none are sent.
    escape: (text) => text,

    async send({ recipient, text }, signal) {
      const groupId = /^group:(.+)/.exec(recipient)?.[1];
      const to = groupId ? { groupId } : { recipient: [recipient] };
      const sent = SendResult.parse(await callRpc('send', { ...to, message: text }, signal));
      if (sent.results.length > 0 && !sent.results.some(({ type }) => type === 'SUCCESS'))
        throw toRpcError(undefined, 'Not sent', sent);
    },

    async probe(signal) {
      // Unlike `/api/v1/check`, this validates the account and contacts Signal's servers.
      await callRpc('listDevices', {}, signal);
      return 'signal-cli is connected to Signal.';
    },

    async listen(listener, signal) {
      const path = `/events${account ? `?account=${encodeURIComponent(account)}` : ''}`;
      const stored = SignalCursor.safeParse(listener.loadCursor()).data;
      const isResuming = stored?.url === apiUrl + path;
      const cursor = isResuming ? stored : { url: apiUrl + path, firstConnectedAt: Date.now() };
      // The first connection requests no replay: the buffered events belong to an earlier client.
      if (!isResuming) await listener.saveCursor(cursor);
      const headers = isResuming ? { 'last-event-id': cursor.eventId ?? UNKNOWN_EVENT_ID } : {};
      const since = isResuming && !cursor.eventId ? cursor.firstConnectedAt - MAX_CLOCK_SKEW_MS : 0;
      const { body } = await requestApi(path, undefined, signal, headers);
      listener.onConnected();
      const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
      for await (const { id: eventId, event, data } of events ?? []) {
        const message = event === 'receive' && parseInboundMessage(data, since);
        if (message) await listener.onMessage(message);
        if (eventId) await listener.saveCursor({ ...cursor, eventId });
      }
      throw new ChannelError('signal-cli closed the event stream.');
    },
  };
}
