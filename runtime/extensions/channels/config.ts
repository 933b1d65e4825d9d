import { z } from 'zod';
import type { ConfigIssue } from '../../config/validation.ts';
import { HttpUrl } from '../../config/secrets.ts';
import { defineConfigSection } from '../../config/section.ts';

export const NoticeTopic = z.enum(['approval', 'question', 'escalation', 'budget', 'crash']);
export type NoticeTopic = z.infer<typeof NoticeTopic>;

/** A webhook's URL determines its destination, so it needs only a placeholder recipient. */
const DEFAULT_RECIPIENT = 'default';

const variableName = z.string().min(1);
const baseUrl = HttpUrl.refine((url) => !url.includes('?'), 'must not hold a query');

/** Returns the `allow`, `notify` and `notify_to` fields for recipient ids that match `pattern`. */
function createRecipientFields(pattern: RegExp, hint: string) {
  const id = z.union([z.string(), z.int()]).pipe(z.coerce.string<string | number>().regex(pattern, hint));
  return { allow: z.array(id).min(1), notify: z.array(NoticeTopic).default([]), notify_to: id.optional() };
}

const conversationFields = { agent: z.string().optional(), budget_usd: z.number().nonnegative().optional() };

const SIGNAL_ID = /^(\+\d{5,15}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|group:[\w+/=]+)$/;
const webhookRecipientFields = createRecipientFields(/\S/, 'must not be empty');

const ChannelConfig = z.discriminatedUnion(
  'kind',
  [
    z.strictObject({
      kind: z.literal('telegram'),
      token_env: variableName,
      base_url: baseUrl.default('https://api.telegram.org'),
      ...createRecipientFields(
        /^-?[1-9]\d*$/,
        'must be a numeric chat id, since a username can be reassigned',
      ),
      ...conversationFields,
    }),
    z.strictObject({
      kind: z.literal('signal'),
      base_url: baseUrl,
      account: z
        .string()
        .regex(/^\+\d+$/, 'must be a number such as "+15550100"')
        .optional(),
      ...createRecipientFields(
        SIGNAL_ID,
        'must be a number such as "+15550100", a lower-case UUID or "group:<id>"',
      ),
      ...conversationFields,
    }),
    z.strictObject({
      kind: z.enum(['slack', 'discord', 'webhook']),
      url_env: variableName,
      ...webhookRecipientFields,
      allow: webhookRecipientFields.allow.default([DEFAULT_RECIPIENT]),
    }),
  ],
  { error: 'must be one of "telegram", "signal", "slack", "discord", "webhook"' },
);
export type ChannelConfig = z.infer<typeof ChannelConfig>;
export type ChannelConfigByKind<Kind> = ChannelConfig & { kind: Kind };

/** Undefined if the channel does not notify of `topic`. */
export const getNoticeRecipient = (config: ChannelConfig, topic: NoticeTopic): string | undefined =>
  config.notify.includes(topic) ? (config.notify_to ?? config.allow[0]) : undefined;

/** Yields the issues of the `[channels.NAME]` tables that the schema cannot express. */
function* validateChannels(
  channels: Record<string, ChannelConfig>,
  agents: string[],
): Generator<ConfigIssue> {
  for (const [name, config] of Object.entries(channels)) {
    const createIssue = (cause: string, ...keys: string[]) => ({ path: ['channels', name, ...keys], cause });
    const { allow, notify, notify_to } = config;
    if (!/^[\w-]+$/.test(name))
      yield createIssue('must be named with letters, digits, dashes and underscores');
    // Its senders' owner keys would collide with those of tokens (`token:NAME`).
    if (name === 'token') yield createIssue('is reserved: choose another name');
    if ('agent' in config && config.agent !== undefined && !agents.includes(config.agent))
      yield createIssue(`names no agent: "${config.agent}". The agents are: ${agents.join(', ')}`, 'agent');
    if (notify_to !== undefined && !allow.includes(notify_to))
      yield createIssue('is not in allow', 'notify_to');
    if (notify.length > 0 && notify_to === undefined && allow.length > 1)
      yield createIssue(
        "needs notify_to, to select the recipient in allow who may see all owners' work",
        'notify',
      );
  }
}

export const channelsConfig = defineConfigSection({
  shape: { channels: z.record(z.string(), ChannelConfig).default({}) },
  requiresAgents: true,
  validate: ({ channels, agents }) => validateChannels(channels, Object.keys(agents)),
});
