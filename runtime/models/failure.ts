import type { IncomingHttpHeaders } from 'node:http';
import type { ModelFailure } from '../../machines/types.ts';
import { parseJson, getValueAtPath } from '../lib/json.ts';
import { MAX_DELAY_MS } from '../lib/async.ts';
import { redactSecrets } from '../lib/redaction.ts';
import { getModelRef, type ProviderSource } from './config.ts';
import { HttpError } from './http-exchange.ts';

const MAX_DETAIL_CHARACTERS = 500;

/** Providers share no codes for these causes, so their messages are matched. */
const CONTEXT_OVERFLOW = new RegExp(
  [
    'context[ _](length|window|size|limit)',
    '(prompt|input) (is )?too long',
    'maximum (prompt length|number of tokens)',
    'request_too_large',
    'reduce the length of the messages', // Groq
    'exceeded model token limit', // Kimi
    'prompt exceeds max length', // z.ai
    'range of input length', // DashScope
    'input (length|token count).* exceeds', // OpenRouter's upstream providers, Gemini
  ].join('|'),
  'i',
);
const ACCESS_ERROR =
  /insufficient[_ ](quota|balance)|credit balance|billing_error|exceeded_current_quota|API_KEY_INVALID|API key not valid/i;
/** DashScope uses the code `insufficient_quota` for its limit on tokens per minute. */
const THROTTLED_QUOTA = /allocated quota exceeded|error-code#token-limit/i;
const RATE_LIMIT = /rate_limit_(exceeded|error)|(tokens|requests) per min/i;
/** Groq's 400 for a malformed tool call from its model. */
const MALFORMED_CALL = /tool_use_failed/;

const MS_BY_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export const isContextOverflow = (text: string): boolean => CONTEXT_OVERFLOW.test(text);

/** Returns the tokens by which one request exceeds the tokens-per-minute limit. Waiting cannot admit it. */
export function getTokenRateExcess(text: string): number {
  const [, limit = 0, requested = 0] = /\(TPM\): Limit (\d+), Requested (\d+)/.exec(text) ?? [];
  return Number(requested) - Number(limit);
}

/** Gemini's `retryDelay`, or the "try again in 1m4.5s" of OpenAI and Groq. */
function parseRetryDelayMs(text: string): number {
  const duration = /(?:retryDelay\W+|(?:try again|retry) in )((?:[\d.]+(?:ms|s|m|h))+)/i.exec(text)?.[1];
  if (!duration) return NaN;
  return duration
    .matchAll(/([\d.]+)([a-z]+)/g)
    .reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MS_BY_UNIT[unit] ?? NaN), 0);
}

function getRetryAfter(headers: IncomingHttpHeaders, text: string): Pick<ModelFailure, 'retryAfterMs'> {
  const retryAfter = headers['retry-after'] || undefined;
  const delayMs = [
    Number(headers['retry-after-ms'] || NaN),
    Number(retryAfter) * 1000,
    Date.parse(retryAfter ?? '') - Date.now(),
    parseRetryDelayMs(text),
  ].find(Number.isFinite);
  return delayMs === undefined ? {} : { retryAfterMs: Math.min(MAX_DELAY_MS, Math.max(0, delayMs)) };
}

/** Extracts the message from an error of any known shape, followed by the message of its cause. */
function extractDetail(error: unknown): string | undefined {
  if (typeof error === 'string') return (error.startsWith('{') && extractDetail(parseJson(error))) || error;
  const findDetail = (...paths: string[][]) =>
    paths
      .map((path) => getValueAtPath(error, path))
      .map((inner) => (inner ? extractDetail(inner) : undefined))
      .find(Boolean);
  // Node reports a failure on every address of a host as an AggregateError with no message.
  const detail = findDetail(['error'], ['message'], ['detail'], ['0'], ['errors']);
  // OpenRouter says only "Provider returned error", and quotes its upstream provider in `metadata.raw`.
  const cause = findDetail(['metadata', 'raw'], ['cause']);
  return detail && cause && !detail.includes(cause) ? `${detail}: ${cause}` : (detail ?? cause);
}

function classifyError(status: number | undefined, text: string): Omit<ModelFailure, 'message'> {
  if (ACCESS_ERROR.test(text) && !THROTTLED_QUOTA.test(text))
    return { exitClass: 'model_access_error', retryable: false };
  if (status === 429 || RATE_LIMIT.test(text))
    return { exitClass: 'api_error', retryable: true, rateLimited: getTokenRateExcess(text) <= 0 };
  if (status === 413 || isContextOverflow(text)) return { exitClass: 'context_overflow', retryable: false };
  if (status !== undefined && status >= 401 && status <= 404)
    return { exitClass: 'model_access_error', retryable: false };
  return {
    exitClass: 'api_error',
    retryable:
      status === undefined || status >= 500 || [408, 409].includes(status) || MALFORMED_CALL.test(text),
  };
}

function getStatusHint(status: number, { provider, apiKeyEnv }: ProviderSource): string {
  if (status === 401)
    return apiKeyEnv ? ` Check the key in ${apiKeyEnv}.` : ` Set providers.${provider}.api_key_env.`;
  if (status === 404) return ` Check the model's name and providers.${provider}.base_url.`;
  return status < 400 ? ` The response is not an event stream: check providers.${provider}.base_url.` : '';
}

/** Converts `error` to a `ModelFailure`. `key` is redacted, because servers echo API keys in errors. */
export function toFailure(error: unknown, source: ProviderSource, key: string): ModelFailure {
  const sanitize = (text: string) =>
    redactSecrets(text, [key], '[key]')
      .replace(/\s+/g, ' ')
      .trim()
      .slice(0, MAX_DETAIL_CHARACTERS)
      .replace(/\.?$/, '.');

  if (error instanceof HttpError) {
    const { status, headers, body } = error;
    const detail = sanitize(extractDetail(parseJson(body)) ?? (body || 'no reason given'));
    return {
      message: `${getModelRef(source)} answered ${status}: ${detail}${getStatusHint(status, source)}`,
      ...classifyError(status, body),
      ...getRetryAfter(headers, body),
    };
  }
  const detail = extractDetail(error) ?? 'no reason given';
  // An error event inside a stream may carry an HTTP status code.
  const status = [getValueAtPath(error, ['code']), getValueAtPath(error, ['statusCode'])].find(
    (code): code is number => typeof code === 'number' && code >= 400 && code < 600,
  );
  const text = `${detail} ${error instanceof Error ? String(getValueAtPath(error, ['code'])) : JSON.stringify(error)}`;
  return {
    message: `The call to ${getModelRef(source)} at ${new URL(source.baseUrl).host} failed: ${sanitize(detail)}`,
    ...classifyError(status, text),
    ...getRetryAfter({}, text),
  };
}
