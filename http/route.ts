import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context } from 'koa';
import { z } from 'zod';
import type { IdempotencyKey } from '../runtime/operations/commands/accept.ts';
import type { Caller } from '../runtime/tree/caller.ts';
import { Refusal } from '../runtime/lib/refusal.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { MAX_CURSOR } from '../runtime/operations/queries/page.ts';
import type { Authenticator } from './authenticator.ts';
import type { Metrics } from './metrics.ts';

declare module 'koa' {
  /** The daemon serves HTTP/1.1 only. */
  interface DefaultContext {
    req: IncomingMessage;
    res: ServerResponse;
    params?: Record<string, string>;
  }
}

/** The roles allowed at each access level. The runtime further restricts a client to its own work. */
export const ROLES = {
  public: null,
  read: ['operator', 'viewer', 'client'],
  act: ['operator', 'client'],
  /** Reads that span all owners. */
  oversee: ['operator', 'viewer'],
  operate: ['operator'],
} as const;

export function assertRole({ role }: Caller, roles: readonly string[]): void {
  if (!roles.includes(role))
    throw new Refusal('forbidden', `This needs the role ${roles.join(' or ')}, and this token's is ${role}.`);
}

export interface RouteRequest<Query = unknown, Body = unknown> {
  runtime: Runtime;
  authenticator: Authenticator;
  metrics: Metrics;
  /** The whole route table. */
  routes: Record<string, Route>;
  caller: Caller;
  /** The path's `:id`. */
  id: string;
  query: Query;
  body: Body;
  ctx: Context;
  /** Aborts when the client disconnects, its token is revoked, the daemon stops or the time is up. */
  getSignal: (timeoutMs?: number) => AbortSignal;
}

export interface Route<
  Query extends z.ZodType = z.ZodType,
  Body extends z.ZodType = z.ZodType,
  Reply extends z.ZodType = z.ZodType,
> {
  summary: string;
  access: keyof typeof ROLES;
  query?: Query;
  body?: Body;
  reply: Reply;
  /** The reply's media type, where it is not JSON. */
  type?: string;
  /** The success status. Defaults to 200; a handler can override it. */
  status?: number;
  /** True if the handler reads no uncommitted data from the store, and itself waits for its commit. */
  startsWork?: boolean;
  /** True if the handler only stops work or changes the config file, and so needs no writable store. */
  worksOnFullDisk?: boolean;
  handle(request: RouteRequest<z.output<Query>, z.output<Body>>): z.output<Reply> | Promise<z.output<Reply>>;
}

/** The server, the client's types and the OpenAPI document all derive from route definitions. */
export const defineRoute = <
  Reply extends z.ZodType,
  Query extends z.ZodType = z.ZodNever,
  Body extends z.ZodType = z.ZodNever,
>(
  definition: Route<Query, Body, Reply>,
) => definition;

const NonNegativeInteger = z.coerce.number<number>().int().nonnegative();

export const QueryFlag = z.stringbool();
export const createLimitSchema = (defaultLimit: number) =>
  NonNegativeInteger.min(1)
    .default(defaultLimit)
    .transform((requested) => Math.min(requested, 1000));
/** Pagination by ascending id, by descending id, and by offset. */
export const AfterQuery = z.object({ after: NonNegativeInteger.default(0), limit: createLimitSchema(1000) });
export const BeforeQuery = z.object({
  before: NonNegativeInteger.default(MAX_CURSOR),
  limit: createLimitSchema(1000),
});
export const OffsetQuery = z.object({ offset: NonNegativeInteger.default(0), limit: createLimitSchema(100) });

/** Every listing accepts `limit`. One whose size is bounded by the config or the code ignores it. */
export const UnpagedQuery = z.object({ limit: createLimitSchema(1000) });

/** MCP lets a client add `_meta` to any request. */
export const McpParams = z.object({ _meta: z.record(z.string(), z.unknown()).optional() });

/** Sets the `Link` header for the next page, if there is one. */
export function setNextLink(ctx: Context, cursor: 'after' | 'before' | 'offset', next: number | null): void {
  if (next === null) return;
  const query = new URLSearchParams(ctx.querystring);
  query.set(cursor, String(next));
  ctx.set('Link', `<${ctx.path}?${query.toString()}>; rel="next"`);
}

const MAX_KEY_BYTES = 256;

export function getIdempotencyKey({ ctx, body }: RouteRequest): IdempotencyKey | undefined {
  const key = String(ctx.get('X-Idempotency-Key'));
  if (key === '') return undefined;
  // Node reads a header as one character for each byte.
  if (key.length > MAX_KEY_BYTES)
    throw new Refusal('invalid', `X-Idempotency-Key is longer than ${MAX_KEY_BYTES} bytes.`);
  return { key, request: [ctx.path, body] };
}
