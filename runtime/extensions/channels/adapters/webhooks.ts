import type { ChannelConfigByKind } from '../config.ts';
import { type ChannelAdapter, ChannelError, toHttpError, fetchJson, readChannelSecret } from '../adapter.ts';

/* Adapters for the outbound-only services, which accept messages at a secret URL. */

type WebhookChannelConfig = ChannelConfigByKind<'slack' | 'discord' | 'webhook'>;

const SUPPRESS_EMBEDS = 1 << 2;
/** Matches a URL (group 1), in which Discord would display a backslash, or a markup character. */
const DISCORD_MARKUP = /(https?:\/\/[^\s<]+[^<.,:;"')\]\s])|[\\*_~`|[\]<>#]|(?<=^ {0,8})-/gm;
const SLACK_ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };
/** An incoming webhook responds with `ok`, and a workflow webhook with `{"ok":true}`. */
const SLACK_SUCCESS = /^\s*ok\s*$|^\s*\{.*"ok":\s*true/s;
/** Matches the created message (POST) or the webhook object (GET). */
const DISCORD_SUCCESS = /^\s*\{.*"id":/s;

/** `successBody` distinguishes the service's response from a 200 by a proxy, login page or wrong URL. */
function createWebhookClient(service: string, variable: string, successBody?: RegExp) {
  function getUrl(): URL {
    const value = readChannelSecret(variable);
    if (/^https?:\/\/[^@/]+(\/|$)/.test(value) && URL.canParse(value)) return new URL(value);
    throw new ChannelError(`${variable} must hold an http:// or https:// URL with no user name or password.`);
  }

  async function sendRequest(url: URL, body: unknown, signal: AbortSignal, headers = {}): Promise<void> {
    const response = await fetchJson(url.href, body, signal, headers);
    const responseText = await response.text();
    if (!response.ok) throw toHttpError(service, response, responseText);
    if (successBody?.test(responseText) === false) {
      const cause = `The response was ${response.status}, but not ${service}'s confirmation. Check the URL in ${variable}.`;
      throw new ChannelError(cause, true);
    }
  }

  // An error page may quote any segment of the URL. A short one, such as `api`, is an ordinary word.
  const secrets =
    process.env[variable]
      ?.trim()
      .split(/[/?&=]/)
      .slice(2)
      .filter(({ length }) => length >= 6) ?? [];
  return { getUrl, sendRequest, secrets };
}

function createSlackAdapter({ url_env }: WebhookChannelConfig): ChannelAdapter {
  const { getUrl, sendRequest, secrets } = createWebhookClient('Slack', url_env, SLACK_SUCCESS);
  return {
    maxLength: 4000,
    secrets,
    getSendIntervalMs: () => 1000,
    escape: (text) => text.replace(/[&<>]/g, (character) => SLACK_ENTITIES[character] ?? character),
    send: ({ text }, signal) =>
      sendRequest(getUrl(), { text, mrkdwn: false, unfurl_links: false, unfurl_media: false }, signal),

    async probe(signal) {
      // Slack checks the URL first, so an empty message tests it and posts nothing.
      await sendRequest(getUrl(), { text: '' }, signal).catch((error: unknown) => {
        if (!(error instanceof ChannelError && error.message.endsWith('no_text'))) throw error;
      });
      return 'The Slack webhook URL is valid.';
    },
  };
}

function createDiscordAdapter({ url_env }: WebhookChannelConfig): ChannelAdapter {
  const { getUrl, sendRequest, secrets } = createWebhookClient('Discord', url_env, DISCORD_SUCCESS);
  const headers = { 'user-agent': 'DiscordBot (troupe, 1)' };
  return {
    maxLength: 2000,
    secrets,
    getSendIntervalMs: () => 500,
    escape: (text) => text.replace(DISCORD_MARKUP, (match, link?: string) => link ?? `\\${match}`),

    send({ text }, signal) {
      const url = getUrl();
      // Without `wait`, Discord reports success for a message that it then drops.
      url.searchParams.set('wait', 'true');
      const body = { content: text, allowed_mentions: { parse: [] }, flags: SUPPRESS_EMBEDS };
      return sendRequest(url, body, signal, headers);
    },

    async probe(signal) {
      await sendRequest(getUrl(), undefined, signal, headers);
      return 'The Discord webhook URL is valid.';
    },
  };
}

function createGenericAdapter({ url_env }: WebhookChannelConfig): ChannelAdapter {
  const { getUrl, sendRequest, secrets } = createWebhookClient('The webhook', url_env);
  return {
    maxLength: Infinity,
    secrets,
    getSendIntervalMs: () => 0,
    escape: (text) => text,
    send: ({ id, recipient, text }, signal) =>
      sendRequest(getUrl(), { type: 'message', id, recipient, text }, signal),

    async probe(signal) {
      await sendRequest(getUrl(), { type: 'probe' }, signal);
      return 'The webhook accepted the probe.';
    },
  };
}

const ADAPTER_FACTORIES = {
  slack: createSlackAdapter,
  discord: createDiscordAdapter,
  webhook: createGenericAdapter,
};

export const createWebhookAdapter = (config: WebhookChannelConfig): ChannelAdapter =>
  ADAPTER_FACTORIES[config.kind](config);
