import { startMockService } from './webhooks.ts';

export const BOT_TOKEN = '123456:AAbotSecretPart';

export const createTelegramError = (code, description, parameters = undefined) => [
  code,
  { ok: false, error_code: code, description, parameters },
];
const createOkResponse = (result) => [200, { ok: true, result }];

/** The Bot API: updates are kept until an offset confirms them, and messages are limited in length and rate. */
export async function startTelegram() {
  let wakePoll;
  let messageCount = 0;

  async function getUpdates({ offset, timeout = 0 }, response) {
    if (offset !== undefined && !telegram.ignoresOffsets)
      telegram.updates = telegram.updates.filter(({ update_id }) => update_id >= offset);
    const getPendingUpdates = () =>
      telegram.updates.filter(({ update_id }) => update_id >= (offset ?? 0)).slice(0, 100);
    wakePoll?.('conflict');
    telegram.offset = offset;
    // With `ignoresOffsets`, returning unconfirmed updates would loop forever, so the poll blocks instead.
    const isWaiting = timeout > 0 && (getPendingUpdates().length === 0 || telegram.ignoresOffsets);
    if (isWaiting) {
      const cause = await new Promise((resolve) => response.on('close', (wakePoll = resolve)));
      if (cause === 'conflict')
        return createTelegramError(409, 'Conflict: terminated by other getUpdates request');
    }
    return createOkResponse(getPendingUpdates());
  }

  function sendMessage(body) {
    const { chat_id: chat, text } = body;
    const reject = (...error) => telegram.reject(error[1], createTelegramError(...error));
    if (telegram.next.length > 0) return telegram.next.shift();
    const migrate_to_chat_id = telegram.migratedChats[chat];
    if (migrate_to_chat_id)
      return reject(400, 'Bad Request: group chat was upgraded to a supergroup chat', { migrate_to_chat_id });
    if (telegram.deletedThreads.includes(body.message_thread_id))
      return reject(400, 'Bad Request: message thread not found');
    if (!text?.trim()) return reject(400, 'Bad Request: message text is empty');
    if (/\p{Surrogate}/u.test(text)) return reject(400, 'Bad Request: text must be encoded in UTF-8');
    if (text.length > 4096) return reject(400, 'Bad Request: message is too long');
    if (telegram.isRateLimited(String(chat), chat < 0 ? 3000 : 1000))
      return reject(429, 'Too Many Requests: retry after 1', { retry_after: 1 });
    telegram.accept(String(chat), text, body);
    return createOkResponse({ message_id: ++messageCount, chat: { id: Number(chat) }, text });
  }

  const telegram = await startMockService(({ url, body, response }) => {
    const [, token, method] = /^\/bot([^/]+)\/(\w+)$/.exec(url.pathname) ?? [];
    if (token !== BOT_TOKEN) return createTelegramError(401, 'Unauthorized');
    if (method === 'getMe')
      return createOkResponse({ id: 123456, is_bot: true, first_name: 'Troupe', username: 'troupe_bot' });
    if (method === 'getUpdates') return getUpdates(body, response);
    return method === 'sendMessage' ? sendMessage(body) : createTelegramError(404, 'Not Found');
  });

  return Object.assign(telegram, {
    config: { kind: 'telegram', token_env: 'BOT_TOKEN', base_url: telegram.url, allow: [111, 222] },
    env: { BOT_TOKEN },
    /** The updates that are not confirmed. */
    updates: [],
    nextUpdateId: 5000,
    /** The offset of the latest poll. */
    offset: undefined,
    /** Simulates the loss of every confirmation. */
    ignoresOffsets: false,

    /** Maps the id of a former group to the id of its supergroup. */
    migratedChats: {},
    deletedThreads: [],

    /** Simulates a user's message to the bot. `fields` are extra message fields, such as `caption`. */
    simulateMessage(from, text, chat = { id: from, type: 'private' }, fields = {}) {
      const message = {
        message_id: ++messageCount,
        date: Math.floor(Date.now() / 1000),
        from: { id: from },
        chat,
        text,
        ...fields,
      };
      telegram.updates.push({ update_id: telegram.nextUpdateId++, message });
      wakePoll?.();
    },
  });
}
