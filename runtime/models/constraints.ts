import { getSourceKey, type ProviderSource } from './config.ts';
import type { HttpError } from './http-exchange.ts';
import { getTokenRateExcess, isContextOverflow } from './failure.ts';
import type { ModelRequest } from './types.ts';

/** The restrictions of one model deployment, beyond those of its protocol. */
export interface Constraints {
  /** The model's own maximum. */
  maxOutputTokens?: number;
  /** The context window or tokens-per-minute limit that remains after this call's prompt. Never cached. */
  remainingTokens?: number | undefined;
  /** The last output schema that it rejected, as JSON. */
  rejectedSchema?: string;
  rejectsUserAfterTool?: boolean;
  needsShortCallIds?: boolean;
  rejectsReasoningSummary?: boolean;
  rejectsEncryptedReasoning?: boolean;
}

const MISTRAL = /(mi[sx]|minis|codes|devs|magis|pix)tral/i;

const FLAG_BY_ERROR = [
  ['rejectsUserAfterTool', /role '?user'? after role '?tool/i],
  ['needsShortCallIds', /tool call id was .* length of 9/i],
  ['rejectsReasoningSummary', /reasoning(\.summary| summaries)/i],
  ['rejectsEncryptedReasoning', /encrypted content is not supported/i],
] as const;

const OUTPUT_LIMIT_ERROR = /max(imum)?[_ ]?(completion|output|new)?[_ ]?tokens/i;
const BOUND_ERROR = /too (large|high|big)|range|at most|less than|maximum|exceed|limit|>|<=/i;
export const OUTPUT_SCHEMA_ERROR = /response_?(format|schema|mime)|json_?schema|output_config|grammar/i;

/** An output limit is not lowered below this. */
const MIN_OUTPUT_TOKENS = 1024;
/** Output limits that most models accept. Used if an error states no number. */
const COMMON_OUTPUT_LIMITS = [8192, 4096];

const MAX_CACHED_CONSTRAINTS = 1000;
const cache = new Map<string, Constraints>();

export const getConstraints = (source: ProviderSource): Constraints =>
  cache.get(getSourceKey(source)) ?? {
    rejectsUserAfterTool: MISTRAL.test(source.model) || MISTRAL.test(source.baseUrl),
  };

export function cacheConstraints(source: ProviderSource, constraints: Constraints): void {
  if (cache.size > MAX_CACHED_CONSTRAINTS) cache.clear();
  cache.set(getSourceKey(source), { ...constraints, remainingTokens: undefined });
}

function inferOutputLimit(body: string, sent: number): Constraints | undefined {
  const excess = getTokenRateExcess(body);
  if (excess > 0) return sent - excess >= MIN_OUTPUT_TOKENS ? { remainingTokens: sent - excess } : undefined;

  const numbers = (body.match(/\b\d+\b/g) ?? []).map(Number);
  const common = COMMON_OUTPUT_LIMITS.find((limit) => limit < sent);
  // An overflow error that quotes the output limit has added it to the prompt size.
  if (isContextOverflow(body))
    return common && numbers.includes(sent) ? { remainingTokens: common } : undefined;

  if (!OUTPUT_LIMIT_ERROR.test(body) || !BOUND_ERROR.test(body)) return undefined;
  const stated = numbers.filter((number) => number >= MIN_OUTPUT_TOKENS && number < sent);
  const maxOutputTokens = stated.length > 0 ? Math.max(...stated) - Number(/exclusive/.test(body)) : common;
  return maxOutputTokens ? { maxOutputTokens } : undefined;
}

/**
 * Infers a constraint that would avoid the error returned for `sent` under the `known` constraints.
 * Each inferred constraint changes the request, so the caller's retry loop terminates.
 */
export function inferConstraint(
  { status, body }: HttpError,
  sent: ModelRequest,
  known: Constraints,
): Constraints | undefined {
  const isInvalid = [400, 404, 413, 416, 422].includes(status);
  if (isInvalid || getTokenRateExcess(body) > 0) {
    const flag = FLAG_BY_ERROR.find(([name, pattern]) => !known[name] && pattern.test(body))?.[0];
    const inferred = flag ? { [flag]: true } : inferOutputLimit(body, sent.maxOutputTokens);
    if (inferred) return inferred;
  }
  // Schema errors vary too much to match, so any invalid request is retried once without the schema.
  const mayBeSchemaError = (isInvalid && !isContextOverflow(body)) || OUTPUT_SCHEMA_ERROR.test(body);
  return sent.outputSchema && mayBeSchemaError
    ? { rejectedSchema: JSON.stringify(sent.outputSchema) }
    : undefined;
}
