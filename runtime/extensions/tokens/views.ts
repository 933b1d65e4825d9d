import { z } from 'zod';
import type { OperationContext } from '../../operations/context.ts';
import { TokenRecord } from './token.ts';
import type { IssuedToken } from './tokens.ts';

/** `usd_today` and `live` are set only for a client, because other roles own no work. */
export const TokenView = TokenRecord.extend({
  usd_today: z.number().optional(),
  live: z.number().optional(),
});
export type TokenView = z.infer<typeof TokenView>;

/** Counts the live rows of all owners once, and returns a function that builds each token's view. */
export function createTokenFormatter({
  tree,
  dailySpend,
}: OperationContext): (issued: IssuedToken) => TokenView {
  const live = new Map<string | null, number>();
  for (const { record } of tree.listLive())
    if (record.kind !== 'batch') live.set(record.owner, (live.get(record.owner) ?? 0) + 1);
  return ({ token, caller: { role, owner } }) =>
    role === 'client' && owner !== null
      ? { ...token, usd_today: dailySpend.getUsdToday(owner), live: live.get(owner) ?? 0 }
      : token;
}
