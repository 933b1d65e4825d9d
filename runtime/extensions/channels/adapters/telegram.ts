import { z } from 'zod';
import { getErrorMessage } from '../../../lib/refusal.ts';
import type { ChannelConfigByKind } from '../config.ts';
import {
  type InboundMessage,
  type ChannelAdapter,
  ChannelError,
  toHttpError,
  fetchJson,
  readChannelSecret,
} from '../adapter.ts';

const POLL_TIMEOUT_SECONDS = 50;

const BotApiResponse = z.object({
  ok: z.boolean(),
  result: z.unknown().optional(),
  description: z.string().default(''),
  parameters: z
    .object({ retry_after: z.number().optional(), migrate_to_chat_id: z.number().optional() })
    .optional(),
});

const TextFields = z.object({ text: z.string().optional(), caption: z.string().optional() });

const TelegramMessage = z.looseObject({
  ...TextFields.shape,
  message_id: z.number(),
  date: z.number(),
  chat: z.object({ id: z.number(), type: z.string() }),
  message_thread_id: z.number().optional(),
  is_topic_message: z.boolean().optional(),
  reply_to_message: TextFields.optional(),
  quote: TextFields.optional(),
});

const Updates = z.array(z.object({ update_id: z.number(), message: TelegramMessage.optional() }));

/** The attachments that can have a caption. */
const ATTACHMENT_FIELDS = ['animation', 'audio', 'document', 'paid_media', 'photo', 'video', 'voice'];

/** Fields that identify a service message, which Telegram generates and which expects no reply. */
const SERVICE_FIELD =
  /^(pinned_message|forum_topic_.+|message_auto_delete_timer_changed|chat_background_set|write_access_allowed|connected_website|proximity_alert_triggered|checklist_tasks_.+|poll_option_.+|.*gift.*|.+_payment|.+_shared|.+_price_changed)$/;

function toInboundMessage(message: z.infer<typeof TelegramMessage>): InboundMessage | undefined {
  const { message_id, date, chat, quote, reply_to_message: repliedTo } = message;
  const text = message.text ?? message.caption;
  const attachment = ATTACHMENT_FIELDS.find((field) => field in message);
  if (chat.type !== 'private' || Object.keys(message).some((field) => SERVICE_FIELD.test(field)))
    return undefined;
  return {
    id: `${message_id}@${date}`,
    sender: [String(chat.id)],
    thread: message.is_topic_message ? message.message_thread_id?.toString() : undefined,
    text,
    quote: quote?.text ?? repliedTo?.text ?? repliedTo?.caption,
    attachment,
  };
}

/** The group has become a supergroup, which has another chat id. */
class ChatMigratedError extends ChannelError {
  constructor(readonly chatId: number) {
    super(`Telegram moved the chat to ${chatId}.`, true);
  }
}

const isGroup = (chat: string) => chat.startsWith('-');

/** The Bot API, with long polling, so that Troupe needs no public address. */
export function createTelegramAdapter({
  base_url,
  token_env,
}: ChannelConfigByKind<'telegram'>): ChannelAdapter {
  /** The new id of each configured group that has become a supergroup. */
  const migratedChatIds = new Map<string, number>();

  async function callApi(method: string, body: object, signal: AbortSignal): Promise<unknown> {
    const response = await fetchJson(
      `${base_url.replace(/\/$/, '')}/bot${readChannelSecret(token_env)}/${method}`,
      body,
      signal,
    );
    const payload = BotApiResponse.safeParse(await response.json().catch(() => null)).data;
    if (payload?.ok) return payload.result;
    if (payload?.parameters?.migrate_to_chat_id)
      throw new ChatMigratedError(payload.parameters.migrate_to_chat_id);
    // Not permanent: messages stay queued until the token is corrected.
    if (response.status === 401 || response.status === 404)
      throw new ChannelError(`Telegram rejected the token in ${token_env} (${response.status}).`);
    throw toHttpError('Telegram', response, payload?.description ?? '', payload?.parameters?.retry_after);
  }

  return {
    maxLength: 4096,
    secrets: process.env[token_env]?.trim().split(':').slice(-1) ?? [],
    getSendIntervalMs: (chat) => (isGroup(chat) ? 3000 : 1000),
    // Even in plain text, `@name` notifies that member of a group.
    escape: (text, chat) => (isGroup(chat) ? text.replace(/\B@(?=\w)/g, '@\u2060') : text),

    async send({ recipient, thread, text }, signal) {
      const sendMessage = (message_thread_id?: number) => {
        const chat_id = migratedChatIds.get(recipient) ?? recipient;
        const body = { chat_id, message_thread_id, text, link_preview_options: { is_disabled: true } };
        return callApi('sendMessage', body, signal);
      };
      try {
        await sendMessage(thread ? Number(thread) : undefined);
      } catch (error) {
        if (error instanceof ChatMigratedError) migratedChatIds.set(recipient, error.chatId);
        // If the topic has been deleted, the message is sent to the chat itself.
        else if (!getErrorMessage(error).includes('message thread not found')) throw error;
        await sendMessage();
      }
    },

    async probe(signal) {
      const { username } = z.object({ username: z.string() }).parse(await callApi('getMe', {}, signal));
      return `Signed in as @${username}.`;
    },

    async listen(listener, signal) {
      let offset: number | undefined;
      // The first poll has timeout 0, so that `onConnected` is called immediately.
      for (let timeout = 0; ; timeout = POLL_TIMEOUT_SECONDS) {
        const query = { offset, timeout, allowed_updates: ['message'] };
        const updates = Updates.parse(await callApi('getUpdates', query, signal));
        listener.onConnected();
        // The offset is sent only once: update ids restart after an idle week, and a stale one could skip them.
        offset = undefined;
        for (const { update_id, message } of updates) {
          const inbound = message && toInboundMessage(message);
          if (inbound) await listener.onMessage(inbound);
          offset = update_id + 1;
        }
      }
    },
  };
}
