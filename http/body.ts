import type { Context } from 'koa';
import getRawBody from 'raw-body';
import { getErrorMessage, Refusal } from '../runtime/lib/refusal.ts';

const decoder = new TextDecoder('utf-8', { fatal: true });

/** Parses the body as JSON regardless of Content-Type. `ctx.state.raw` keeps it for signature checks. */
export async function readJsonBody(ctx: Context, limit: number): Promise<unknown> {
  let raw: Buffer;
  try {
    raw = await getRawBody(ctx.req, { limit, length: ctx.request.length ?? null });
  } catch (error) {
    if ((error as { status?: number }).status !== 413) throw error;
    throw new Refusal(
      'too_large',
      `The body is larger than ${limit} bytes, which is all that limits.body_bytes allows.`,
    );
  }
  ctx.state.raw = raw;
  try {
    return raw.length === 0 ? {} : JSON.parse(decoder.decode(raw));
  } catch (error) {
    throw new Refusal('invalid', `The body is not valid JSON: ${getErrorMessage(error)}`);
  }
}
