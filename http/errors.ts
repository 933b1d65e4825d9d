import type { Logger } from '../runtime/lib/logger.ts';
import { getErrorMessage, Refusal, type RefusalKind } from '../runtime/lib/refusal.ts';

const STATUS_BY_REFUSAL_KIND: Record<RefusalKind, number> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  unknown: 404,
  conflict: 409,
  too_large: 413,
  limit: 429,
  failed: 500,
  upstream: 502,
  unavailable: 503,
};

/** Every error body is `{error}`, with a message that names the cause. */
export function toErrorReply(error: unknown, logger: Logger): { status: number; body: { error: string } } {
  if (error instanceof Refusal)
    return { status: STATUS_BY_REFUSAL_KIND[error.kind], body: { error: error.message, ...error.details } };
  // Koa middleware sets a 4xx `status` on client errors, such as a malformed path.
  const { status } = error as { status?: unknown };
  if (typeof status === 'number' && status >= 400 && status < 500)
    return { status, body: { error: `${getErrorMessage(error)}.` } };
  logger.error({ err: error }, 'a request failed');
  return { status: 500, body: { error: `Internal error: ${getErrorMessage(error)}` } };
}
