import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import Router from '@koa/router';
import { send } from '@koa/send';
import Koa, { type Context } from 'koa';
import { assertOpen, runWhileOpen } from '../runtime/operations/commands/accept.ts';
import { z } from 'zod';
import { type Caller, OPERATOR } from '../runtime/tree/caller.ts';
import { parse } from '../runtime/lib/parse.ts';
import { Refusal } from '../runtime/lib/refusal.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { readJsonBody } from './body.ts';
import { toErrorReply } from './errors.ts';
import type { Authenticator } from './authenticator.ts';
import { Metrics } from './metrics.ts';
import { assertRole, ROLES, type Route } from './route.ts';
import { routes } from './routes/index.ts';

const CONSOLE_DIRECTORY = join(import.meta.dirname, '../console');

/** The console loads no cross-origin resource, so the policy also blocks injected markup from doing so. */
const PAGE_HEADERS = {
  'Content-Security-Policy':
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
};

/** An asset's name holds a hash of its contents. */
function setCacheHeaders(response: ServerResponse, path: string): void {
  if (path.startsWith(join(CONSOLE_DIRECTORY, 'assets')))
    response.setHeader('Cache-Control', 'max-age=31536000, immutable');
}

/** The input of a route that declares none. */
const NoFields = z.object({});

async function serveConsole(ctx: Context, next: () => Promise<unknown>): Promise<void> {
  ctx.set(PAGE_HEADERS);
  const options = { root: CONSOLE_DIRECTORY, index: 'index.html', setHeaders: setCacheHeaders };
  const isRead = ctx.method === 'GET' || ctx.method === 'HEAD';
  try {
    if (isRead && (await send(ctx, ctx.path, options))) return;
  } catch (error) {
    if ((error as { status?: number }).status !== 404) throw error;
  }
  await next();
}

/** The caller passed to public routes, which ignore it. */
const ANONYMOUS = { ...OPERATOR, role: 'client', owner: '' } as const;

/** Routes open to viewers never modify the store, regardless of their method. */
const requiresCommit = (key: string, { access, worksOnFullDisk }: Route) =>
  !key.startsWith('GET ') && (access === 'act' || access === 'operate') && !worksOnFullDisk;

/** `pendingRequests` holds a controller for each long-running request, so that shutdown can abort it. */
export function createApp(
  runtime: Runtime,
  authenticator: Authenticator,
  pendingRequests: Set<AbortController>,
) {
  const { store, logger } = runtime;
  const metrics = new Metrics(runtime);

  const createRequestSignal = ({ req, res }: Context, caller: Caller, timeoutMs?: number) => {
    const controller = new AbortController();
    const expire = () =>
      controller.abort(new DOMException(`Timed out after ${timeoutMs} ms.`, 'TimeoutError'));
    const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
    const unwatch = authenticator.watchRevocation(req, caller, (reason) => controller.abort(reason));
    const handleClose = () => {
      clearTimeout(timer);
      unwatch();
      pendingRequests.delete(controller);
      if (!res.writableEnded) controller.abort(new Refusal('invalid', 'The caller hung up.'));
    };
    pendingRequests.add(controller);
    if (res.closed) handleClose();
    else res.once('close', handleClose);
    return controller.signal;
  };

  const serveRoute = (key: string, route: Route) => async (ctx: Context) => {
    ctx.state.route = key;
    const roles = ROLES[route.access];
    const caller = roles ? authenticator.authenticate(ctx.req) : ANONYMOUS;
    if (roles) assertRole(caller, roles);
    const querySchema = route.query ?? (ctx.querystring === '' ? undefined : NoFields);
    const query = querySchema && parse(querySchema, ctx.query, 'query');
    const bodySchema = route.body ?? (key.startsWith('GET ') ? undefined : NoFields);
    const body =
      bodySchema &&
      parse(bodySchema, await readJsonBody(ctx, runtime.settings.config.limits.body_bytes), 'body');

    // Flush before the handler so that it reads current data, and after it so that its reply is durable.
    if (!route.startsWork) await store.tryCommit();
    // Shutdown or revocation may have happened while the body was being received.
    assertOpen(runtime);
    if (roles) authenticator.assertStillAuthenticated(ctx.req, caller);
    ctx.status = route.status ?? 200;
    const reply = await route.handle({
      runtime,
      authenticator,
      metrics,
      routes,
      caller,
      id: ctx.params?.id ?? '',
      query,
      body,
      ctx,
      getSignal: (timeoutMs) => createRequestSignal(ctx, caller, timeoutMs),
    });
    if (!route.startsWork && !(await store.tryCommit()) && requiresCommit(key, route))
      throw store.createUnavailableError();
    ctx.body = reply;
    if (route.type) ctx.set('Content-Type', route.type);
  };

  // The router matches patterns linearly, so paths without parameters are looked up in a map first.
  const staticRoutes = new Map<string, (ctx: Context) => Promise<void>>();
  const router = new Router();
  for (const [key, route] of Object.entries<Route>(routes)) {
    const [method = '', path = ''] = key.split(' ');
    const handle = serveRoute(key, route);
    router.register(path, [method], handle);
    if (!path.includes(':')) staticRoutes.set(key, handle);
  }

  const app = new Koa();
  // Only client connection errors reach Koa's default handler, and they are not worth logging.
  app.silent = true;
  return app
    .use(async (ctx, next) => {
      try {
        authenticator.assertTrustedOrigin(ctx.req);
        await runWhileOpen(runtime, () => staticRoutes.get(`${ctx.method} ${ctx.path}`)?.(ctx) ?? next());
      } catch (error) {
        Object.assign(ctx, toErrorReply(error, logger));
      }
      metrics.countRequest(ctx.state.route as string | undefined, ctx.status);
    })
    .use(router.routes())
    .use(serveConsole)
    .use((ctx) => {
      authenticator.authenticate(ctx.req);
      throw new Refusal('unknown', `There is no route ${ctx.method} ${ctx.path}.`);
    });
}
