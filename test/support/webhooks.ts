import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * Starts a mock chat service on loopback, which is closed when the test ends.
 * `handle` returns `[status, body, headers]`, or nothing if it keeps the response open.
 */
export async function startMockService(handle) {
  const service = {
    url: '',
    /** The accepted messages, oldest first. */
    sent: [],
    /** The reason for each request that was rejected for violating the service's rules. */
    rejections: [],
    /** Responses to return for the next messages instead of accepting them. */
    next: [],
    /** While set, it drops every connection. */
    isDown: false,
    texts: () => service.sent.map(({ text }) => text),
    /** True if the last message to `to` was accepted less than `gapMs` ago. */
    isRateLimited: (to, gapMs) => Date.now() - service.sent.findLast((sent) => sent.to === to)?.at < gapMs,
    accept: (to, text, body) => service.sent.push({ to, text, body, at: Date.now() }),
    reject: (reason, reply) => (service.rejections.push(reason), reply),
  };
  const server = createServer(async (request, response) => {
    if (service.isDown) return response.destroy();
    const text = await readText(request).catch(() => '');
    const { method, headers } = request;
    const url = new URL(request.url, service.url);
    const reply = await handle({ method, headers, url, body: text && JSON.parse(text), response }, service);
    if (!reply) return;
    const [status, body = '', extra = {}] = reply;
    response.writeHead(status, extra).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  service.url = `http://127.0.0.1:${server.address().port}`;
  return service;
}

export const HOOK_SECRET = 'xQ7hookSecret42';

/** Adds the channel config and the environment variable that refer to `service`. */
const withWebhookConfig = (service, kind, path) =>
  Object.assign(service, {
    config: { kind, url_env: `${kind.toUpperCase()}_URL` },
    env: { [`${kind.toUpperCase()}_URL`]: service.url + path },
  });

/** An incoming webhook: plain-text errors, 4,000 characters, one message a second. */
export async function startSlack() {
  const path = `/services/T000/B000/${HOOK_SECRET}`;
  const service = await startMockService(({ method, url, body }, slack) => {
    if (url.pathname !== path) return [403, 'invalid_token'];
    if (method !== 'POST' || !body) return slack.reject('payload', [400, 'invalid_payload']);
    if (!body.text?.trim()) return [400, 'no_text'];
    if (slack.next.length > 0) return slack.next.shift();
    if (body.text.length > 4000) return slack.reject('length', [400, 'invalid_payload']);
    if (slack.isRateLimited('', 1000))
      return slack.reject('rate', [429, 'rate_limited', { 'retry-after': '1' }]);
    slack.accept('', body.text, body);
    return [200, 'ok'];
  });
  return withWebhookConfig(service, 'slack', path);
}

/** A webhook: JSON errors, 2,000 characters, five messages in two seconds. */
export async function startDiscord() {
  const path = `/api/webhooks/1234/${HOOK_SECRET}`;
  const service = await startMockService(({ method, url, headers, body }, discord) => {
    if (url.pathname !== path) return [404, { message: 'Unknown Webhook', code: 10015 }];
    if (!/^DiscordBot \(.+, .+\)/.test(headers['user-agent'])) return discord.reject('agent', [403]);
    if (method === 'GET') return [200, { id: '1234', type: 1, name: 'Troupe', token: HOOK_SECRET }];
    if (discord.next.length > 0) return discord.next.shift();
    if (!body.content?.trim())
      return discord.reject('empty', [400, { message: 'Cannot send an empty message', code: 50006 }]);
    if (body.content.length > 2000)
      return discord.reject('length', [400, { message: 'Invalid Form Body', code: 50035 }]);
    if (Date.now() - discord.sent.at(-5)?.at < 2000)
      return discord.reject('rate', [
        429,
        { message: 'You are being rate limited.', retry_after: 1.5 },
        { 'retry-after': '2' },
      ]);
    discord.accept('', body.content, { ...body, query: url.search });
    return url.searchParams.get('wait') === 'true' ? [200, { id: '1' }] : [204];
  });
  return withWebhookConfig(service, 'discord', path);
}

export async function startWebhook() {
  const service = await startMockService(({ body }, hook) => {
    if (hook.next.length > 0) return hook.next.shift();
    if (body.type === 'message') hook.accept(body.recipient, body.text, body);
    return [204];
  });
  return withWebhookConfig(service, 'webhook', `/hooks/${HOOK_SECRET}`);
}
