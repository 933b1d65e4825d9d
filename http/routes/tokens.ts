import { z } from 'zod';
import { tokensExtension } from '../../runtime/extensions/tokens/index.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { formatKillReason, KillReport, killTrees } from '../../runtime/operations/commands/kill.ts';
import { listRoots } from '../../runtime/operations/commands/address.ts';
import { Refusal } from '../../runtime/lib/refusal.ts';
import { TokenRequest } from '../../runtime/extensions/tokens/token.ts';
import { TokenView, createTokenFormatter } from '../../runtime/extensions/tokens/views.ts';
import { QueryFlag, setNextLink, OffsetQuery, defineRoute } from '../route.ts';

const getTokens = ({ extensions }: Runtime) => extensions.getService(tokensExtension);

export const tokenRoutes = {
  'GET /api/tokens': defineRoute({
    summary: 'The named tokens, revoked ones included, newest first',
    access: 'operate',
    query: OffsetQuery,
    reply: z.object({ tokens: z.array(TokenView), total: z.number() }),
    handle({ runtime, query: { offset, limit }, ctx }) {
      const all = [...getTokens(runtime).all.values()].sort(
        (a, b) => b.token.created_at_unix_ms - a.token.created_at_unix_ms,
      );
      setNextLink(ctx, 'offset', offset + limit < all.length ? offset + limit : null);
      return {
        tokens: all.slice(offset, offset + limit).map(createTokenFormatter(runtime)),
        total: all.length,
      };
    },
  }),

  'POST /api/tokens': defineRoute({
    summary: 'Create a token. Only this response contains its secret',
    access: 'operate',
    status: 201,
    body: TokenRequest,
    reply: TokenView.extend({ token: z.string() }),
    async handle({ runtime, body, ctx }) {
      const { issued, secret } = await getTokens(runtime).create(body);
      ctx.set('Cache-Control', 'no-store');
      return { ...createTokenFormatter(runtime)(issued), token: secret };
    },
  }),

  'POST /api/tokens/:id/revoke': defineRoute({
    summary: "Revoke a token, with its connections and sign-ins. With `kill`, also kill a client's live work",
    access: 'operate',
    query: z.object({ kill: QueryFlag.default(false) }),
    reply: TokenView.extend({ targets: KillReport.shape.targets }),
    async handle({ runtime, caller, id, query }) {
      const tokens = getTokens(runtime);
      const issued = tokens.getToken(id);
      tokens.revoke(issued);
      // For any other role the visible roots are those of all owners, which must not be killed.
      const roots = query.kill && issued.caller.role === 'client' ? listRoots(runtime, issued.caller) : [];
      const targets = await killTrees(roots, true, formatKillReason(caller));
      if (await runtime.store.tryCommit()) return { ...createTokenFormatter(runtime)(issued), targets };
      throw new Refusal(
        'unavailable',
        `The token is refused from now on, but that could not be stored (${runtime.store.writeError}). Free some space before Troupe restarts.`,
      );
    },
  }),
};
