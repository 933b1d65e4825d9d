import { z } from 'zod';
import { isAccepting } from '../../runtime/operations/commands/accept.ts';
import { getDefaultAgent } from '../../runtime/work/agent/spawn.ts';
import { Role } from '../../runtime/tree/caller.ts';
import { defineRoute } from '../route.ts';

export const accessRoutes = {
  'GET /health': defineRoute({
    summary: 'Whether the daemon is up, and taking work',
    access: 'public',
    reply: z.object({ status: z.enum(['ok', 'degraded']) }),
    handle: ({ runtime }) => ({
      status: isAccepting(runtime) ? ('ok' as const) : ('degraded' as const),
    }),
  }),

  'GET /api/me': defineRoute({
    summary: "The caller's role, and the agents that it can use",
    access: 'read',
    reply: z.object({
      role: Role,
      /** Its token's name. */
      token: z.string().optional(),
      default_agent: z.string(),
      /** The default agent is the bundled example, which uses no language model. */
      example: z.boolean(),
      agents: z.array(z.object({ name: z.string(), model: z.string() })),
    }),
    handle: ({ runtime: { settings }, caller }) => ({
      role: caller.role,
      token: caller.token,
      default_agent: getDefaultAgent({ settings }, caller),
      example: settings.example,
      agents: [...settings.agents]
        .filter(([name]) => caller.agents?.includes(name) ?? true)
        .map(([name, { model }]) => ({ name, model })),
    }),
  }),

  'POST /api/console/links': defineRoute({
    summary: 'Make a one-time link that signs a browser in to the console, as the caller',
    access: 'read',
    status: 201,
    reply: z.object({ url: z.string() }),
    handle: ({ authenticator, caller }) => ({ url: authenticator.createSignInLink(caller) }),
  }),

  'GET /signin': defineRoute({
    summary: 'Use a sign-in link',
    access: 'public',
    status: 303,
    query: z.object({ code: z.string() }),
    reply: z.object({ signed_in: z.boolean() }),
    handle({ authenticator, query, ctx }) {
      const cookie = authenticator.redeemCode(query.code, ctx.host, ctx.req);
      if (cookie) ctx.set('Set-Cookie', cookie);
      ctx.set('Location', cookie ? '/' : '/?link=expired');
      return { signed_in: cookie !== undefined };
    },
  }),

  'POST /api/console/signout': defineRoute({
    summary: 'Sign this browser out, and close its sockets and waiting requests',
    access: 'read',
    reply: z.object({ signed_in: z.literal(false) }),
    handle({ authenticator, ctx }) {
      ctx.set('Set-Cookie', authenticator.signOut(ctx.req));
      return { signed_in: false as const };
    },
  }),
};
