import type { ModelFailure } from '../../machines/types.ts';
import { toCallOptions } from './call-options.ts';
import { getModelRef, type ProviderSource } from './config.ts';
import {
  type Constraints,
  getConstraints,
  inferConstraint,
  OUTPUT_SCHEMA_ERROR,
  cacheConstraints,
} from './constraints.ts';
import { DeltaBuffer } from './delta-buffer.ts';
import { HttpExchange, HttpError } from './http-exchange.ts';
import { toFailure } from './failure.ts';
import type { ProviderAdapter } from './providers/adapter.ts';
import { loadAdapter, openStream } from './providers/clients.ts';
import { ReplyBuilder } from './reply-builder.ts';
import { fitToolLimit } from './tool-limit.ts';
import type { ModelCallOptions, ModelRequest, ModelResult } from './types.ts';

/** A call that is aborted after this long without output counts against the model's health. */
const UNANSWERED_AFTER_MS = 10_000;

interface ProviderCall extends ModelCallOptions {
  adapter: ProviderAdapter;
  source: ProviderSource;
  key: string;
}

function validateKey(source: ProviderSource, key: string): ModelFailure | null {
  if (source.apiKeyEnv === null || /^[ -~]+$/.test(key)) return null;
  const problem = key ? 'contains characters outside printable ASCII' : 'is not set';
  const message = `${getModelRef(source)} needs a key, but the environment variable ${source.apiKeyEnv} ${problem}.`;
  return { message, exitClass: 'model_access_error', retryable: false };
}

function applyConstraints(
  { adapter, source }: ProviderCall,
  request: ModelRequest,
  constraints: Constraints,
): ModelRequest {
  const { maxOutputTokens = Infinity, remainingTokens = Infinity, rejectedSchema } = constraints;
  const schema = request.outputSchema;
  const sendsSchema =
    schema && adapter.canEnforceSchema(source, request, schema) && JSON.stringify(schema) !== rejectedSchema;
  return {
    ...request,
    maxOutputTokens: Math.min(request.maxOutputTokens, maxOutputTokens, remainingTokens),
    outputSchema: sendsSchema ? schema : undefined,
  };
}

/** Sends one HTTP request and reads its response. `rejection` is set for an HTTP error. */
async function sendRequest(
  { adapter, source, key, signal, onDelta }: ProviderCall,
  request: ModelRequest,
  constraints: Constraints,
): Promise<{ result: ModelResult; rejection?: HttpError | undefined }> {
  if (signal.aborted) return { result: { kind: 'aborted', usage: null } };
  const startedAt = performance.now();
  const { options, rewriteBody } = toCallOptions(adapter, source, request, constraints);
  const deltas = new DeltaBuffer(onDelta);
  const reply = new ReplyBuilder(source, request.maxOutputTokens, (kind, delta) => deltas.add(kind, delta));
  const exchange: HttpExchange = new HttpExchange({
    credentials: key ? adapter.toAuthHeaders(key) : {},
    idleMs: request.idleMs,
    rewriteBody,
    readChunk(chunk) {
      if (reply.isOverLimit)
        exchange.abort(
          new Error(`the stream exceeded the limit of ${request.maxOutputTokens} output tokens`),
        );
      return reply.readChunk(chunk);
    },
  });
  const abort = () => exchange.abort(new Error('aborted'));
  signal.addEventListener('abort', abort);
  try {
    const reader = (await openStream(adapter, source, exchange, options)).stream.getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      reply.add(read.value);
      // A server may hold the connection open after an error.
      if (read.value.type === 'error')
        exchange.abort(new Error('the stream carried an error', { cause: read.value.error }));
    }
  } catch (error) {
    reply.error ??= error;
  }
  await exchange.end();
  deltas.flush();
  signal.removeEventListener('abort', abort);

  const report = reply.getUsage();
  if (signal.aborted) {
    const isUnanswered = !reply.hasOutput && performance.now() - startedAt >= UNANSWERED_AFTER_MS;
    return { result: { kind: 'aborted', ...report, ...(isUnanswered && { isUnanswered }) } };
  }
  const { accepted, abortError: broken } = exchange;
  const error = reply.events.error ?? reply.error;
  if (error === undefined && reply.finishReason !== undefined) {
    const outcome = reply.buildResult(reply.finishReason, report.usage?.outputTokens);
    return {
      result:
        'failure' in outcome
          ? { kind: 'failed', ...outcome, ...report, accepted }
          : { kind: 'replied', ...outcome, ...report },
    };
  }
  const rejection = error instanceof HttpError ? error : undefined;
  const cause = rejection ?? reply.events.error ?? broken?.cause ?? broken ?? error;
  const failure = toFailure(cause ?? 'the stream ended before the answer was complete', source, key);
  // A request that the package could not build, such as one with an invalid option, is not retryable.
  const retryable = failure.retryable && exchange.hasStarted;
  return { result: { kind: 'failed', failure: { ...failure, retryable }, ...report, accepted }, rejection };
}

/** Makes one call. If the provider's rejection implies a constraint, resends the request with it applied. */
export async function callProvider(
  source: ProviderSource,
  fullRequest: ModelRequest,
  options: ModelCallOptions,
): Promise<ModelResult> {
  const key = (source.apiKeyEnv && process.env[source.apiKeyEnv]?.trim()) || '';
  const keyFailure = validateKey(source, key);
  if (keyFailure) return { kind: 'failed', failure: keyFailure, usage: null, accepted: false };

  const call = { ...options, adapter: await loadAdapter(source.kind), source, key };
  const { request, notice } = fitToolLimit(fullRequest, source.maxTools);
  const known = getConstraints(source);
  let constraints = known;
  for (;;) {
    const sent = applyConstraints(call, request, constraints);
    const { result, rejection } = await sendRequest(call, sent, constraints);
    const inferred = rejection && !rejection.mayBeBilled && inferConstraint(rejection, sent, constraints);
    if (inferred) {
      constraints = { ...constraints, ...inferred };
      continue;
    }
    if (result.kind === 'replied' && constraints !== known) cacheConstraints(source, constraints);
    // An error inside a stream may be billed, so the agent retries instead, with a new reservation.
    if (result.kind === 'failed' && sent.outputSchema && OUTPUT_SCHEMA_ERROR.test(result.failure.message)) {
      cacheConstraints(source, { ...constraints, rejectedSchema: JSON.stringify(sent.outputSchema) });
      return { ...result, failure: { ...result.failure, retryable: true } };
    }
    return notice ? { ...result, notice } : result;
  }
}
